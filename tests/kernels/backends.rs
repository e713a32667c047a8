//! Every shader that any model or ranking dispatches, on every backend. None of this needs an adapter.

use std::assert_matches;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::offset_of;
use std::path::Path;
use std::sync::LazyLock;

use naga::back::{hlsl, msl, spv};
use naga::{AddressSpace, TypeInner};
use recgraph::data::{Dataset, Pairs, generate};
use recgraph::gpu::{Assembled, Dispatch, Matrix, Profile, Shader, mend_subgroup_barriers};
use recgraph::models::{MODELS, Model, Network, Value};
use recgraph::ops::Step;
use recgraph::rank::Ranking;

use crate::shader_rules::{assigns_to_variable_component, has_divergent_barrier};
use crate::support::device::{HARDWARE, Variant};

const SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shaders");
const MATRIX_KERNEL: &str = "softmax_pass.matrices";
const NVIDIA: Profile = Profile::NVIDIA;

/// One distinct source.
struct Kernel {
    label: String,
    assembled: Assembled,
    /// The least workgroup memory among the profiles that use it.
    workgroup_memory: usize,
    /// Those of [`platforms`] that use it at `dim` 64 or 256.
    platforms: BTreeSet<&'static str>,
}

impl Kernel {
    fn has(&self, switch: &str) -> bool {
        self.assembled.source.contains(&format!("const {switch} = true;"))
    }
}

static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let mut distinct: BTreeMap<String, Kernel> = BTreeMap::new();
    let mut add = |dispatch: &Dispatch, workgroup_memory: usize, platform: Option<&'static str>| {
        let new = || Kernel {
            label: dispatch.label(),
            assembled: dispatch.assemble(),
            workgroup_memory,
            platforms: BTreeSet::new(),
        };
        let kernel = distinct.entry(dispatch.source()).or_insert_with(new);
        kernel.workgroup_memory = kernel.workgroup_memory.min(workgroup_memory);
        kernel.platforms.extend(platform);
    };
    // An item that all users have is cut into chunks, and there are enough items for a ranking to split them.
    // The cut variants then write a gradient in dozens of pieces, so planning must not be exponential in those.
    let mut data = generate(4200, 1300, 4500, 3, 0);
    data.train = data.train.union(&Pairs::new(4200, (0..4200).map(|user| (user, 0))));
    let heartbeat = Shader { name: "heartbeat", source: include_str!("../../shaders/heartbeat.wgsl") };
    for (platform, variant) in variants() {
        let work = MODELS.iter().flat_map(|model| dispatches(&data, model, variant));
        for dispatch in work.chain([Dispatch::new(heartbeat, "beat")]) {
            add(&dispatch, variant.profile.workgroup_memory, platform);
        }
    }
    distinct.into_values().collect()
});

/// The profiles that real adapters get, each under the name of a set of kernels that a stand-in compiles.
fn platforms() -> Vec<(&'static str, Profile)> {
    let plain = |kib: usize| Profile { half: true, workgroup_memory: kib << 10, ..HARDWARE };
    let with = |tile, subgroup, quads, kib| Profile { matrix: Some(Matrix { tile, subgroup, quads }), ..plain(kib) };
    vec![
        ("plain", HARDWARE),
        ("plain", plain(32)),
        ("plain", plain(64)),
        ("metal", with(8, 32, false, 32)),
        ("rdna3", with(16, 32, true, 64)),
        ("rdna3", with(16, 64, true, 64)),
        ("dx12", HARDWARE),
        ("dx12", plain(32)),
        ("dx12", Profile { registers: Profile::MANY_REGISTERS, ..plain(32) }),
        ("nvidia", NVIDIA),
        ("lavapipe", Profile { registers: Profile::MANY_REGISTERS, ..with(8, 8, true, 32) }),
    ]
}

fn variants() -> Vec<(Option<&'static str>, Variant)> {
    let mut others = vec![Variant::CUT, Variant { cut: true, ..Variant::SOFTWARE.half() }];
    others.extend([8, 64, 72, 256, 512].map(|dim| Variant::SOFTWARE.wide(dim)));
    let lavapipe = Profile { software: true, half: true, long_words: true, gathers: true, ..HARDWARE };
    others.extend([8, 72, 256].map(|dim| Variant { profile: lavapipe, dim, cut: false }));
    let cramped = Profile { workgroup_memory: 16 << 10, ..NVIDIA };
    others.extend([64, 256, 512].map(|dim| Variant { profile: cramped, dim, cut: false }));
    let mut variants: Vec<_> = others.into_iter().map(|variant| (None, variant)).collect();
    for (platform, profile) in platforms() {
        variants.extend([64, 256].map(|dim| (Some(platform), Variant { profile, dim, cut: false })));
        variants.extend([8, 72, 264, 512].map(|dim| (None, Variant { profile, dim, cut: false })));
    }
    variants
}

/// With `RECGRAPH_TEST_SAVE` set to a folder, writes a translated kernel there for `scripts/platforms`: into `every`, and
/// into the folder of each of its platforms.
fn save(kernel: &Kernel, extension: &str, bytes: &[u8]) {
    let Some(root) = std::env::var_os("RECGRAPH_TEST_SAVE") else { return };
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes);
    for folder in kernel.platforms.iter().chain(&["every"]).map(|name| Path::new(&root).join(name)) {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("{}.{hash:016x}.{extension}", kernel.label)), bytes).unwrap();
    }
}

/// A model's work with the published settings, with a batch large enough to be cut into chunks, and with a small batch
/// and sampled negatives; and ranking for each.
fn dispatches(data: &Dataset, model: &Model, variant: Variant) -> Vec<Dispatch> {
    let profile = variant.profile_for(data.users.len() + data.items.len() + data.knowledge.entities.len());
    let (mut settings, mut all) = (model.paper(), Vec::new());
    for changes in [&[("dim", variant.dim)][..], &[("batch", 8193)], &[("batch", 32), ("negatives", 16)]] {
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

// The three translations have the options of a release build, which runs shaders without checks.

#[test]
fn every_kernel_translates_to_spirv() {
    for kernel in KERNELS.iter() {
        let Kernel { label, assembled: Assembled { module, info, .. }, .. } = kernel;
        let mut module = module.clone();
        mend_subgroup_barriers(&mut module);
        let options = spv::Options {
            lang_version: (1, if label == MATRIX_KERNEL { 3 } else { 0 }),
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            ..Default::default()
        };
        let words = spv::write_vec(&module, info, &options, None).unwrap_or_else(|error| panic!("{label}: {error:?}"));
        save(kernel, "spv", bytemuck::cast_slice(&words));
    }
}

#[test]
fn every_kernel_that_metal_gets_translates_to_msl() {
    // Metal's matrices are 8 × 8, and load from scalars.
    let is_for_metal =
        |kernel: &&Kernel| !["TILE_16", "BY_QUADS", "LONG_WORDS"].iter().any(|switch| kernel.has(switch));
    for kernel in KERNELS.iter().filter(is_for_metal) {
        let Kernel { label, assembled: Assembled { module, info, .. }, .. } = kernel;
        let options = msl::Options {
            lang_version: (2, if label == MATRIX_KERNEL { 3 } else { 0 }),
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        };
        let written = msl::write_string(module, info, &options, &Default::default());
        let (text, entry_points) = written.unwrap_or_else(|error| panic!("{label}: {error:?}"));
        assert_matches!(entry_points.entry_point_names[..], [Ok(_)], "{label}");
        save(kernel, "metal", text.as_bytes());
    }
}

#[test]
fn every_portable_kernel_translates_to_hlsl() {
    for kernel in KERNELS.iter().filter(|kernel| kernel.label != MATRIX_KERNEL && !kernel.has("LONG_WORDS")) {
        let Kernel { label, assembled: Assembled { module, info, .. }, .. } = kernel;
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V5_1,
            force_loop_bounding: false,
            restrict_indexing: false,
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        };
        let mut text = String::new();
        let written = hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None);
        let entry_points = written.unwrap_or_else(|error| panic!("{label}: {error:?}"));
        assert_matches!(entry_points.entry_point_names[..], [Ok(_)], "{label}");
        save(kernel, "hlsl", text.as_bytes());
    }
}

/// These are the shapes of the prototypes that were timed on an H200.
#[test]
fn nvidia_keeps_whole_rows_in_registers() {
    let data = generate(200, 60, 500, 3, 0);
    let has = |profile, constants: &[&str]| {
        let all = dispatches(&data, Model::named("sgl").unwrap(), Variant { profile, dim: 64, cut: false });
        let source = all.iter().find(|dispatch| dispatch.label().starts_with("softmax_pass")).unwrap().source();
        constants.iter().for_each(|constant| assert!(source.contains(&format!("const {constant};")), "{constant}"));
    };
    has(NVIDIA, &["RESIDENT = true", "BY_QUADS = true", "ROW_TILES = 2u", "ROWS = 128u", "STAGE = 64u"]);
    has(Profile { matrix: None, ..NVIDIA }, &["PARTS = 1u", "ROWS = 128u", "BLOCK = 1u", "STAGE = 64u"]);
}

#[test]
fn every_kernel_keeps_to_the_limits() {
    for Kernel { label, assembled: Assembled { module, info, .. }, workgroup_memory, .. } in KERNELS.iter() {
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
