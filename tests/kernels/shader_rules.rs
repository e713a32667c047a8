//! Two rules that drivers rely on and naga does not check, by walking its IR.

use std::collections::HashSet;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, Handle, LocalVariable, Module, Statement,
    StorageAccess, TypeInner,
};

/// Whether only some of a workgroup's threads might reach a barrier. In doubt, a value counts as varying by thread.
pub fn has_divergent_barrier(module: &Module) -> bool {
    let main = &module.entry_points[0].function;
    let varies = |argument: &naga::FunctionArgument| {
        !matches!(argument.binding, Some(Binding::BuiltIn(BuiltIn::WorkGroupId | BuiltIn::NumWorkGroups)))
    };
    Walk::through(module, main, main.arguments.iter().map(varies).collect(), false).divergent_barrier
}

/// The ways in which some threads may have left a block while others did not.
#[derive(Clone, Copy, Default)]
struct Exits {
    from_loop: bool,
    from_function: bool,
}

impl Exits {
    fn any(self) -> bool {
        self.from_loop || self.from_function
    }

    fn or(self, other: Exits) -> Exits {
        Exits { from_loop: self.from_loop || other.from_loop, from_function: self.from_function || other.from_function }
    }
}

/// What varies by thread in one call of a function.
struct Walk<'a> {
    module: &'a Module,
    function: &'a Function,
    arguments: Vec<bool>,
    locals: HashSet<Handle<LocalVariable>>,
    call_results: HashSet<Handle<Expression>>,
    result: bool,
    divergent_barrier: bool,
}

impl<'a> Walk<'a> {
    /// Walks the body until nothing more is found to vary.
    fn through(module: &'a Module, function: &'a Function, arguments: Vec<bool>, divergent: bool) -> Walk<'a> {
        let (locals, call_results) = Default::default();
        let mut walk =
            Walk { module, function, arguments, locals, call_results, result: false, divergent_barrier: false };
        loop {
            let known = walk.locals.len() + walk.call_results.len();
            walk.block(&function.body, divergent);
            if known == walk.locals.len() + walk.call_results.len() {
                return walk;
            }
        }
    }

    fn varies(&self, expression: Handle<Expression>) -> bool {
        use Expression as E;
        let any = |operands: &[Handle<Expression>]| operands.iter().any(|&operand| self.varies(operand));
        match self.function.expressions[expression] {
            E::Literal(_) | E::Constant(_) | E::ZeroValue(_) => false,
            E::FunctionArgument(index) => self.arguments[index as usize],
            E::LocalVariable(local) => self.locals.contains(&local),
            E::CallResult(_) => self.call_results.contains(&expression),
            E::GlobalVariable(global) => !matches!(
                self.module.global_variables[global].space,
                AddressSpace::Uniform | AddressSpace::Storage { access: StorageAccess::LOAD }
            ),
            E::AccessIndex { base: only, .. }
            | E::Splat { value: only, .. }
            | E::Swizzle { vector: only, .. }
            | E::Load { pointer: only }
            | E::Unary { expr: only, .. }
            | E::As { expr: only, .. }
            | E::Bitcast { expr: only, .. } => self.varies(only),
            E::Access { base: left, index: right } | E::Binary { left, right, .. } => any(&[left, right]),
            E::Select { condition, accept, reject } => any(&[condition, accept, reject]),
            E::Compose { ref components, .. } => any(components),
            E::Math { arg, arg1, arg2, arg3, .. } => {
                self.varies(arg) || [arg1, arg2, arg3].iter().any(|other| any(other.as_slice()))
            }
            _ => true,
        }
    }

    /// Notes that whatever `pointer` points into may vary.
    fn taint(&mut self, pointer: Handle<Expression>) {
        match self.function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => self.taint(base),
            Expression::LocalVariable(local) => self.locals.extend([local]),
            _ => {}
        }
    }

    fn block(&mut self, block: &Block, divergent: bool) -> Exits {
        let step = |exits: Exits, statement| exits.or(self.statement(statement, divergent || exits.any()));
        block.iter().fold(Exits::default(), step)
    }

    fn statement(&mut self, statement: &Statement, divergent: bool) -> Exits {
        let mut exits = Exits::default();
        match *statement {
            Statement::Emit(_) | Statement::Atomic { .. } => {}
            Statement::Block(ref block) => exits = self.block(block, divergent),
            Statement::If { condition, ref accept, ref reject } => {
                let divergent = divergent || self.varies(condition);
                exits = self.block(accept, divergent).or(self.block(reject, divergent));
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let mut turn = |divergent: bool| {
                    let exits = self.block(body, divergent);
                    let exits = exits.or(self.block(continuing, divergent || exits.any()));
                    Exits { from_loop: exits.from_loop || break_if.is_some_and(|when| self.varies(when)), ..exits }
                };
                // Once threads part, every later turn is divergent; those that only left the loop meet again after it.
                let first = turn(divergent);
                exits.from_function = if first.any() && !divergent { turn(true) } else { first }.from_function;
            }
            Statement::Break | Statement::Continue => exits.from_loop = divergent,
            Statement::Return { value } => {
                self.result |= divergent || value.is_some_and(|value| self.varies(value));
                exits.from_function = divergent;
            }
            Statement::Store { pointer, value } => {
                if divergent || self.varies(pointer) || self.varies(value) {
                    self.taint(pointer);
                }
            }
            Statement::Call { function, ref arguments, result } => {
                arguments.iter().for_each(|&argument| self.taint(argument));
                let arguments = arguments.iter().map(|&argument| self.varies(argument)).collect();
                let callee = Walk::through(self.module, &self.module.functions[function], arguments, divergent);
                self.call_results.extend(result.filter(|_| callee.result));
                self.divergent_barrier |= callee.divergent_barrier;
            }
            Statement::ControlBarrier(_) | Statement::MemoryBarrier(_) | Statement::CooperativeStore { .. } => {
                self.divergent_barrier |= divergent;
            }
            ref other => panic!("the analysis of barriers has no rule for {other:?}"),
        }
        exits
    }
}

/// Whether anything is stored to a vector's component, or a matrix's column, by a computed index. FXC rejects that,
/// except in storage buffers, which it addresses by the byte.
pub fn assigns_to_variable_component(module: &Module, info: &ModuleInfo) -> bool {
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let mut functions = helpers.chain([(&module.entry_points[0].function, info.get_entry_point(0))]);
    functions.any(|(function, info)| {
        any_store(&function.body, &|pointer| is_variable_component(module, function, info, pointer))
    })
}

fn any_store(block: &Block, test: &dyn Fn(Handle<Expression>) -> bool) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Store { pointer, .. } => test(*pointer),
        Statement::Block(block) => any_store(block, test),
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => any_store(first, test) || any_store(second, test),
        Statement::Switch { cases, .. } => cases.iter().any(|case| any_store(&case.body, test)),
        _ => false,
    })
}

fn is_variable_component(
    module: &Module,
    function: &Function,
    info: &FunctionInfo,
    pointer: Handle<Expression>,
) -> bool {
    let (base, is_computed) = match function.expressions[pointer] {
        Expression::AccessIndex { base, .. } => (base, false),
        Expression::Access { base, index } => {
            (base, !matches!(function.expressions[index], Expression::Literal(_) | Expression::Constant(_)))
        }
        _ => return false,
    };
    let is_component = match *info[base].ty.inner_with(&module.types) {
        ref pointer if matches!(pointer.pointer_space(), Some(AddressSpace::Storage { .. })) => false,
        TypeInner::Pointer { base, .. } => {
            matches!(module.types[base].inner, TypeInner::Vector { .. } | TypeInner::Matrix { .. })
        }
        _ => true,
    };
    (is_computed && is_component) || is_variable_component(module, function, info, base)
}

fn kernel(body: &str) -> Module {
    let source = format!(
        "var<workgroup> common_word: u32;
         fn wait() {{ workgroupBarrier(); }}
         fn is_small(n: u32) -> bool {{ if n < 2u {{ return true; }} return false; }}
         @compute @workgroup_size(8)
         fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {{ {body} }}"
    );
    naga::front::wgsl::parse_str(&source).unwrap()
}

#[test]
fn divergent_barriers_are_told_from_uniform_ones() {
    for (body, divergent) in [
        ("if thread < 2u { workgroupBarrier(); }", true),
        ("if is_small(thread) { return; } wait();", true),
        ("if common_word == 0u { wait(); }", true),
        ("for (var n = thread; n < 9u; n++) { wait(); }", true),
        ("for (var n = 0u; n < 9u; n++) { wait(); if n == thread { break; } }", true),
        ("for (var n = 0u; n < 9u; n++) { if n == thread { continue; } wait(); }", true),
        ("for (var n = 0u; n < 9u; n++) { if n == thread { return; } } wait();", true),
        ("var n = 0u; if thread == 0u { n = 1u; } if n == 1u { wait(); }", true),
        ("if is_small(group.x) { return; } wait();", false),
        ("for (var n = thread; n < 9u; n++) { if n == 5u { break; } } wait();", false),
        ("for (var n = group.x; n < 9u; n++) { if thread == n { common_word = n; } wait(); }", false),
    ] {
        assert_eq!(has_divergent_barrier(&kernel(body)), divergent, "{body}");
    }
}

#[test]
fn variable_components_are_told_from_constant_ones() {
    for (body, variable) in [
        ("var v = vec4f(); if thread < 4u { v[thread] = 1.0; }", true),
        ("var m = mat2x4f(); m[0][thread] = 1.0;", true),
        ("var m = mat2x4f(); m[thread].x = 1.0;", true),
        ("var v = vec4f(); const c = 2u; v[c] = v[thread];", false),
        ("var a = array<vec4f, 8>(); a[thread].y = 1.0;", false),
    ] {
        let module = kernel(body);
        let info = Validator::new(ValidationFlags::all(), Capabilities::default()).validate(&module).unwrap();
        assert_eq!(assigns_to_variable_component(&module, &info), variable, "{body}");
    }
}

#[test]
fn every_shader_explains_its_switches_in_its_opening_comment() {
    let mut switches = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders")).unwrap() {
        let path = entry.unwrap().path();
        let source = std::fs::read_to_string(&path).unwrap();
        let opening = source.lines().map_while(|line| line.strip_prefix("//"));
        let explained: Vec<_> = opening.filter_map(|line| line.split_whitespace().next()).collect();
        for switch in source.lines().filter_map(|line| line.trim().strip_prefix("#if ")) {
            assert!(explained.contains(&switch.trim_start_matches('!')), "{switch} in {}", path.display());
            switches += 1;
        }
    }
    assert!(switches > 0);
}
