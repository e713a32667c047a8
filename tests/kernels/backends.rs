//! Every shader that any model or ranking dispatches, on every backend. None of this needs an adapter.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::sync::LazyLock;

use naga::back::{hlsl, msl, spv};
use naga::{AddressSpace, TypeInner};
use recgraph::data::{Dataset, Pairs, generate};
use recgraph::gpu::{Assembled, Dispatch, Matrix, Profile, Shader};
use recgraph::models::{MODELS, Model, Network, Value};
use recgraph::ops::Step;
use recgraph::rank::Ranking;

use crate::shader_rules::{assigns_to_variable_component, has_divergent_barrier};
use crate::support::device::{HARDWARE, SOFTWARE, Variant};

const SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shaders");
const MATRIX_KERNEL: &str = "softmax_pass.matrices";

/// One distinct source, with the least workgroup memory among the profiles that use it.
struct Kernel {
    label: String,
    assembled: Assembled,
    workgroup_memory: usize,
}

static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let mut distinct: BTreeMap<String, Kernel> = BTreeMap::new();
    let mut add = |dispatch: &Dispatch, workgroup_memory: usize| {
        let new = || Kernel { label: dispatch.label(), assembled: dispatch.assemble(), workgroup_memory };
        let kernel = distinct.entry(dispatch.source()).or_insert_with(new);
        kernel.workgroup_memory = kernel.workgroup_memory.min(workgroup_memory);
    };
    // An item that all users have is cut into chunks.
    let mut data = generate(2100, 60, 2500, 3, 0);
    data.train = data.train.union(&Pairs::new(2100, (0..2100).map(|user| (user, 0))));
    for variant in variants() {
        for model in MODELS {
            dispatches(&data, model, variant)
                .iter()
                .for_each(|dispatch| add(dispatch, variant.profile.workgroup_memory));
        }
    }
    add(&Dispatch::new(Shader { name: "heartbeat", source: include_str!("../../shaders/heartbeat.wgsl") }, "beat"), 0);
    distinct.into_values().collect()
});

fn variants() -> Vec<Variant> {
    let plain = [HARDWARE, SOFTWARE].map(|profile| Variant { profile, ..Variant::HARDWARE });
    let mut variants = vec![Variant::CUT, Variant { cut: true, ..Variant::SOFTWARE.half() }];
    variants.extend(plain.into_iter().flat_map(|variant| [8, 72, 512].map(|dim| variant.wide(dim))));
    variants.extend([Variant::SOFTWARE.wide(256), Variant::HARDWARE.wide(64), Variant::HARDWARE.wide(256)]);
    for (tile, subgroup, kib) in [(8, 8, 32), (8, 32, 32), (16, 32, 48), (16, 64, 64), (16, 32, 16)] {
        let (matrix, workgroup_memory) = (Some(Matrix { tile, subgroup }), kib << 10);
        let profile = Profile { half: true, matrix, workgroup_memory, ..HARDWARE };
        variants.extend([8, 64, 72, 256, 264, 512].map(|dim| Variant { profile, dim, cut: false }));
    }
    variants
}

/// A model's work with the published settings, and with a small batch and sampled negatives; and ranking for both.
fn dispatches(data: &Dataset, model: &Model, variant: Variant) -> Vec<Dispatch> {
    let profile = variant.profile_for(data.users.len() + data.items.len() + data.knowledge.entities.len());
    let (mut settings, mut all) = (model.paper(), Vec::new());
    for changes in [&[("dim", variant.dim)][..], &[("batch", 32), ("negatives", 16)]] {
        for &(key, value) in changes {
            if settings.get(key).is_some() {
                settings.set(key, Value::Whole(value as i64)).unwrap();
            }
        }
        let network = Network::new(profile, model, &settings, data, &data.train, 0).unwrap();
        let ranking = Ranking { vectors: &network.finals.1, hidden: &data.train, allowed: None, k: 20 };
        all.extend(network.dispatches().chain(ranking.plan(&profile).dispatches()).cloned());
    }
    all
}

#[test]
fn every_kernel_section_is_reached() {
    let mut sections = BTreeSet::new();
    for path in std::fs::read_dir(SHADERS).unwrap().map(|entry| entry.unwrap().path()) {
        let (name, source) = (path.file_stem().unwrap().display(), std::fs::read_to_string(&path).unwrap());
        sections.extend(source.lines().filter_map(|line| Some(format!("{name}.{}", line.strip_prefix("#kernel ")?))));
    }
    assert_eq!(KERNELS.iter().map(|kernel| kernel.label.clone()).collect::<BTreeSet<_>>(), sections);
}

#[test]
fn only_the_matrix_kernel_enables_anything() {
    for Kernel { label, assembled, .. } in KERNELS.iter() {
        let enables = assembled.source.lines().any(|line| line.trim_start().starts_with("enable "));
        assert_eq!(enables, label == MATRIX_KERNEL, "{label}");
    }
}

#[test]
fn every_kernel_translates_to_spirv_msl_and_hlsl() {
    for Kernel { label, assembled: Assembled { module, info, .. }, .. } in KERNELS.iter() {
        let is_matrix = label == MATRIX_KERNEL;
        let options = spv::Options { lang_version: (1, if is_matrix { 3 } else { 0 }), ..Default::default() };
        spv::write_vec(module, info, &options, None).unwrap_or_else(|error| panic!("{label} as SPIR-V: {error:?}"));

        // Metal's matrices are 8 × 8.
        let is_large =
            |inner: &TypeInner| matches!(inner, TypeInner::CooperativeMatrix { rows, .. } if *rows as u8 != 8);
        if !module.types.iter().any(|(_, ty)| is_large(&ty.inner)) {
            let options = msl::Options { lang_version: (2, if is_matrix { 3 } else { 0 }), ..Default::default() };
            let entry_points = msl::write_string(module, info, &options, &Default::default());
            let entry_points = entry_points.unwrap_or_else(|error| panic!("{label} as MSL: {error:?}")).1;
            assert!(matches!(entry_points.entry_point_names[..], [Ok(_)]), "{label} as MSL");
        }

        if !is_matrix {
            let options = hlsl::Options { shader_model: hlsl::ShaderModel::V5_1, ..Default::default() };
            let entry_points =
                hlsl::Writer::new(String::new(), &options, &Default::default()).write(module, info, None);
            let entry_points = entry_points.unwrap_or_else(|error| panic!("{label} as HLSL: {error:?}"));
            assert!(matches!(entry_points.entry_point_names[..], [Ok(_)]), "{label} as HLSL");
        }
    }
}

#[test]
fn every_kernel_keeps_to_the_limits() {
    for Kernel { label, assembled: Assembled { module, info, .. }, workgroup_memory } in KERNELS.iter() {
        let (mut storage, mut uniform, mut shared) = (0, 0, 0);
        for (_, variable) in module.global_variables.iter().filter(|(at, _)| !info.get_entry_point(0)[*at].is_empty()) {
            match variable.space {
                AddressSpace::Storage { .. } => storage += 1,
                AddressSpace::Uniform => uniform += 1,
                AddressSpace::WorkGroup => {
                    shared += module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16) as usize;
                }
                _ => {}
            }
        }
        assert!(storage <= 8, "{label} binds {storage} storage buffers");
        assert!(uniform <= 3, "{label} binds {uniform} uniform buffers, which crashes Mesa 22");
        assert!(shared <= *workgroup_memory, "{label} takes {shared} of {workgroup_memory} bytes of workgroup memory");
        let threads: u32 = module.entry_points[0].workgroup_size.iter().product();
        assert!(threads <= 256, "{label} has {threads} threads");
    }
}

#[test]
fn barriers_sit_in_uniform_control_flow() {
    for Kernel { label, assembled, .. } in KERNELS.iter() {
        assert!(!has_divergent_barrier(&assembled.module), "{label}");
    }
}

#[test]
fn portable_kernels_assign_only_to_constant_components() {
    for Kernel { label, assembled, .. } in KERNELS.iter().filter(|kernel| kernel.label != MATRIX_KERNEL) {
        assert!(!assigns_to_variable_component(&assembled.module, &assembled.info), "{label}");
    }
}

#[test]
fn step_has_one_layout_in_rust_and_wgsl() {
    macro_rules! layout {
        ($($field:ident),*) => {{
            let step @ Step { $($field: _),* } = Step::default();
            [$((stringify!($field), offset_of!(Step, $field), std::any::type_name_of_val(&step.$field).to_owned())),*]
        }};
    }
    let module = &KERNELS.iter().find(|kernel| kernel.label == "adam.update").unwrap().assembled.module;
    let step = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Step")).unwrap().1;
    let TypeInner::Struct { members, span } = &step.inner else { panic!("Step is not a struct") };
    let in_rust = |ty: &TypeInner| {
        let scalar = match ty.scalar() {
            Some(naga::Scalar::F32) => "f32",
            Some(naga::Scalar::U32) => "u32",
            other => panic!("Step holds {other:?}"),
        };
        if let TypeInner::Vector { size, .. } = ty { format!("[{scalar}; {}]", *size as u8) } else { scalar.into() }
    };
    let found =
        members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize, in_rust(&module.types[m.ty].inner)));
    let expected = layout!(seed, epoch_seed, stamp, pairs, anchors, selected, most, share, adam, second_adam, spare);
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(*span as usize, size_of::<Step>());
}
