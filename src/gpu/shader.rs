//! Assembles a kernel's WGSL and reads its interface back with naga.
//!
//! A kernel's source is a generated header of constants, and then its own file, with these directives:
//!
//! | Line | Meaning |
//! |---|---|
//! | `#kernel NAME` | Starts one kernel's section. Text before the first section is shared by all. |
//! | `#import NAME` | Joins one of the shared files in `shaders/`, once: `common`, or a frame such as `each`. |
//! | `#arg NAME: TYPE` | Declares `args.NAME`, a `u32` or `f32` that the dispatch sets. |
//! | `#if FLAG`, `#if !FLAG`, `#else`, `#end` | Keeps lines by a `bool` constant: a switch, which the file's opening comment explains. |
//! | `#unroll NAME COUNT`, `#end` | Writes a block out `COUNT` (a constant) times, with `NAME` counting from 0. |
//!
//! Unrolled arrays live in registers whatever the driver's heuristics, and use none of the loop iterations that older
//! lavapipe caps. Buffer declarations carry no `@binding`: they are numbered here and bound by name. All
//! arguments share one uniform buffer, because Mesa 22's lavapipe crashes on kernels that branch on a fourth.

use std::fmt::Write;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use super::dispatch::Variant;
use super::{Dispatch, Scalar};

macro_rules! libraries {
    ($($name:literal),*) => {
        [$(Shader { name: $name, source: include_str!(concat!("../../shaders/", $name, ".wgsl")) }),*]
    };
}

/// The files that `#import` can name.
const LIBRARIES: &[Shader] = &libraries![
    "common", "dots", "each", "groups", "lists", "margin", "passes", "perturb", "samples", "segments", "steps", "walks"
];

/// A WGSL file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    /// Its name without the extension.
    pub name: &'static str,
    /// Its text.
    pub source: &'static str,
}

/// A kernel's complete source, parsed and validated under only the capabilities that it enables.
pub struct Assembled {
    /// The WGSL text.
    pub source: String,
    /// The parsed module, whose entry point is `main`.
    pub module: naga::Module,
    /// What validation found.
    pub info: ModuleInfo,
}

/// A buffer that a kernel uses.
pub(super) struct Slot {
    pub name: String,
    pub binding: u32,
    /// For a uniform struct: each member's name, byte offset, and whether it is an `f32`.
    pub members: Vec<(String, usize, bool)>,
}

impl Dispatch {
    /// This kernel's complete WGSL, not yet parsed.
    pub fn source(&self) -> String {
        self.variant.source()
    }

    /// Assembles this kernel. No device is needed.
    ///
    /// # Panics
    /// If the shader is invalid, with naga's diagnostic.
    pub fn assemble(&self) -> Assembled {
        let source = self.source();
        let fail = |message: String| -> ! { panic!("shader {}: {message}", self.label()) };
        let module = naga::front::wgsl::parse_str(&source).unwrap_or_else(|e| fail(e.emit_to_string(&source)));
        let mut capabilities = Capabilities::default();
        if source.starts_with("enable f16, wgpu_cooperative_matrix;") {
            capabilities |= Capabilities::SHADER_FLOAT16 | Capabilities::COOPERATIVE_MATRIX;
            capabilities |= Capabilities::SUBGROUP | Capabilities::SUBGROUP_BARRIER;
        }
        if self.variant.constants.get("LONG_WORDS") == Some(&Scalar::Flag(true)) {
            capabilities |= Capabilities::SHADER_INT64;
        }
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
        let info = info.unwrap_or_else(|e| fail(e.emit_to_string(&source)));
        Assembled { source, module, info }
    }
}

impl Assembled {
    /// The names of the buffers that it declares as writable.
    pub(crate) fn writable(&self) -> impl Iterator<Item = &str> {
        let variables = self.module.global_variables.iter().map(|(_, variable)| variable);
        let stores =
            |space| matches!(space, naga::AddressSpace::Storage { access } if access != naga::StorageAccess::LOAD);
        variables.filter(move |variable| stores(variable.space)).filter_map(|variable| variable.name.as_deref())
    }

    pub(super) fn slots(&self) -> Vec<Slot> {
        let used = self.module.global_variables.iter().filter(|(at, _)| !self.info.get_entry_point(0)[*at].is_empty());
        let slot = |variable: &naga::GlobalVariable| {
            let members = match &self.module.types[variable.ty].inner {
                naga::TypeInner::Struct { members, .. } => members.as_slice(),
                _ => &[],
            };
            let real = |ty| self.module.types[ty].inner.scalar_kind() == Some(naga::ScalarKind::Float);
            let members = members.iter().filter_map(|m| Some((m.name.clone()?, m.offset as usize, real(m.ty))));
            Some(Slot { name: variable.name.clone()?, binding: variable.binding?.binding, members: members.collect() })
        };
        used.filter_map(|(_, variable)| slot(variable)).collect()
    }
}

impl Variant {
    fn source(&self) -> String {
        let mut lines = Vec::new();
        self.join(&self.shader, &mut Vec::new(), &mut lines);
        let (enables, lines): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.starts_with("enable "));
        let mut source: String = enables.iter().map(|line| format!("{line}\n")).collect();
        for (name, value) in &self.constants {
            let _ = match *value {
                Scalar::Flag(flag) => writeln!(source, "const {name} = {flag};"),
                Scalar::Whole(whole) => writeln!(source, "const {name} = {whole}u;"),
                Scalar::Real(bits) => writeln!(source, "const {name} = {:e}f;", f32::from_bits(bits)),
            };
        }
        let (args, lines): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|line: &&String| line.trim_start().starts_with("#arg "));
        if !args.is_empty() {
            let members = args.iter().filter_map(|line| line.trim_start()["#arg ".len()..].split("//").next());
            let members: Vec<_> = members.map(str::trim).collect();
            let _ = writeln!(source, "struct Args {{ {} }}", members.join(", "));
            let _ = writeln!(source, "@group(0) @binding(0) var<uniform> args: Args;");
        }
        let mut binding = 1;
        for line in lines {
            if ["var<storage", "var<uniform"].iter().any(|start| line.trim_start().starts_with(start)) {
                let _ = write!(source, "@group(0) @binding({binding}) ");
                binding += 1;
            }
            let _ = writeln!(source, "{line}");
        }
        source
    }

    /// Appends this kernel's part of a file, with whatever that imports, unless the file has already been `joined`.
    fn join(&self, shader: &Shader, joined: &mut Vec<Shader>, out: &mut Vec<String>) {
        if joined.contains(shader) {
            return;
        }
        joined.push(*shader);
        let mut section = None;
        let mut kept = shader.source.lines().filter(|line| {
            let starts = line.strip_prefix("#kernel ").map(str::trim);
            section = starts.or(section);
            starts.is_none() && section.is_none_or(|name| name == self.kernel)
        });
        for line in self.expand(&mut kept).0 {
            let Some(name) = line.trim_start().strip_prefix("#import ") else {
                out.push(line);
                continue;
            };
            let name = name.split_whitespace().next().unwrap_or_default();
            let library = LIBRARIES.iter().find(|library| library.name == name);
            self.join(
                library.unwrap_or_else(|| panic!("shader {}: there is no `{name}` to import", shader.name)),
                joined,
                out,
            );
        }
    }

    /// Expands lines up to the `#else` or `#end` that closes this block, and says whether it was `#else`.
    fn expand(&self, lines: &mut dyn Iterator<Item = &str>) -> (Vec<String>, bool) {
        let mut out = Vec::new();
        while let Some(line) = lines.next() {
            let text = line.trim_start();
            if !text.starts_with('#') || text.starts_with("#arg ") || text.starts_with("#import ") {
                out.push(line.to_owned());
                continue;
            }
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["#end"] => break,
                ["#else"] => return (out, true),
                ["#if", flag] => {
                    let (then, more) = self.expand(lines);
                    let otherwise = if more { self.expand(lines).0 } else { Vec::new() };
                    let set = self.number(flag.trim_start_matches('!')) != 0;
                    out.extend(if set != flag.starts_with('!') { then } else { otherwise });
                }
                ["#unroll", name, count] => {
                    let body = self.expand(lines).0;
                    for index in 0..self.number(count) {
                        out.push(format!("{{ const {name} = {index}u;"));
                        out.extend(body.iter().cloned());
                        out.push("}".into());
                    }
                }
                _ => panic!("shader {}: unknown directive {line}", self.shader.name),
            }
        }
        (out, false)
    }

    fn number(&self, name: &str) -> u32 {
        match self.constants.get(name) {
            Some(&Scalar::Flag(flag)) => flag.into(),
            Some(&Scalar::Whole(whole)) => whole,
            _ => panic!("shader {}.{}: the constant {name} is not set", self.shader.name, self.kernel),
        }
    }
}
