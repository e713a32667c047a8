//! Finding adapters, and asking what each offers.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Matrix, Profile, vulkan};
use crate::{Error, Result, option_as};

/// What sort of hardware an adapter is, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A graphics card with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual or unrecognised GPU.
    Other,
    /// A driver that runs shaders on the CPU.
    Software,
}

/// An adapter's identity, as stored in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdapterInfo {
    /// Its place in [`adapters`].
    pub index: usize,
    /// The name that its driver reports.
    pub name: String,
    /// `vulkan`, `metal` or `dx12`.
    pub backend: String,
    /// The driver's name and version.
    pub driver: String,
    /// What sort of hardware it is.
    pub kind: AdapterKind,
    /// Its PCI address, or empty where the backend does not say.
    pub pci: String,
}

/// The first release of Mesa whose lavapipe is known to load a vector by one gather. Older ones branch for each lane.
const GATHERS_FROM: (u32, u32) = (25, 2);

impl AdapterInfo {
    /// The major and minor release of Mesa, if this is its lavapipe.
    fn lavapipe_release(&self) -> Option<(u32, u32)> {
        let mut numbers = self.driver.strip_prefix("llvmpipe Mesa ")?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// See [`Profile::gathers`].
    pub(super) fn gathers(&self) -> bool {
        self.lavapipe_release().is_some_and(|release| release >= GATHERS_FROM)
    }

    /// How to get a faster driver for the same hardware, if there is one.
    pub fn advice(&self) -> Option<String> {
        let ((major, minor), (least_major, least_minor)) =
            (self.lavapipe_release().filter(|&release| release < GATHERS_FROM)?, GATHERS_FROM);
        Some(format!(
            "this is Mesa {major}.{minor}'s lavapipe, and those from {least_major}.{least_minor} on learn several \
             times as fast: install conda-forge's mesa-lavapipe, and set VK_DRIVER_FILES to its lvp_icd file"
        ))
    }

    /// The adapter named by an index, a PCI address, part of a name, or `gpu:N`. The last counts hardware GPUs of the
    /// best kind in the order of their PCI addresses, as `nvidia-smi` and cluster schedulers do.
    pub fn choose<'a>(all: &'a [AdapterInfo], wanted: &str) -> Result<&'a AdapterInfo> {
        let lower = wanted.to_lowercase();
        let found = match (lower.strip_prefix("gpu:").map(str::parse::<usize>), lower.parse::<usize>()) {
            (Some(Ok(place)), _) => {
                let is_card = |info: &&AdapterInfo| (info.kind, &info.backend) == (all[0].kind, &all[0].backend);
                let mut cards: Vec<_> =
                    all.iter().filter(is_card).filter(|info| info.kind != AdapterKind::Software).collect();
                cards.sort_by_key(|info| &info.pci);
                cards.dedup_by(|a, b| a.pci == b.pci && !a.pci.is_empty());
                cards.get(place).copied()
            }
            // A longer number is part of a name, such as 4090.
            (_, Ok(index @ ..100)) => all.get(index),
            _ => all.iter().find(|info| info.pci == lower || info.name.to_lowercase().contains(&lower)),
        };
        found.ok_or_else(|| {
            let choices: Vec<_> = all.iter().map(|info| format!("{} = {}", info.index, info.name)).collect();
            let wanted = option_as("device", wanted);
            Error::device(format!("no adapter matches {wanted}; the choices are {}", choices.join(", ")))
        })
    }
}

impl fmt::Display for AdapterInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.backend, self.driver)
    }
}

/// An adapter that has not been opened.
#[derive(Clone)]
pub struct Adapter {
    /// Its identity.
    pub info: AdapterInfo,
    pub(super) handle: wgpu::Adapter,
}

pub(super) const MATRIX_FEATURES: wgpu::Features = wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX
    .union(wgpu::Features::SHADER_F16)
    .union(wgpu::Features::SUBGROUP)
    .union(wgpu::Features::SUBGROUP_BARRIER);

impl Adapter {
    /// The matrix shapes that may work here, likeliest first. A pipeline's subgroup size cannot be chosen or asked
    /// for, so there is one for each size in the adapter's range, and a check against the f32 kernel picks one.
    pub fn matrices(&self) -> Vec<Matrix> {
        use wgpu::CooperativeScalarType::{F16, F32};
        if !self.handle.features().contains(MATRIX_FEATURES) {
            return Vec::new();
        }
        let offered = self.handle.cooperative_matrix_properties();
        let has = |tile, result| {
            offered
                .iter()
                .any(|p| [p.m_size, p.n_size, p.k_size] == [tile; 3] && (p.ab_type, p.cr_type) == (F16, result))
        };
        let Some(tile) = [16, 8].into_iter().find(|&tile| has(tile, F16) && has(tile, F32)) else {
            return Vec::new();
        };
        let info = self.handle.get_info();
        let quads = info.backend == wgpu::Backend::Vulkan;
        [32, 64, 16, 8]
            .into_iter()
            .filter(|size| (info.subgroup_min_size..=info.subgroup_max_size).contains(size) && *size <= tile * tile / 2)
            // Lavapipe emulates a tile with one lane for each row. With wider subgroups it still offers matrices, and
            // then crashes the process, which no check could survive.
            .filter(|&size| self.info.kind != AdapterKind::Software || size == tile)
            .map(|subgroup| Matrix { tile: tile as usize, subgroup: subgroup as usize, quads })
            .collect()
    }

    /// See [`Profile::registers`]. No API reports this, so it goes by the maker's PCI id. A CPU has its stack.
    pub(super) fn registers(&self) -> usize {
        const NVIDIA: u32 = 0x10de;
        let has_many = self.handle.get_info().vendor == NVIDIA || self.info.kind == AdapterKind::Software;
        if has_many { Profile::MANY_REGISTERS } else { Profile::PORTABLE.registers }
    }

    /// The adapter that [`AdapterInfo::choose`] picks; without `wanted`, the best one.
    pub fn find(wanted: Option<&str>) -> Result<Adapter> {
        let all = adapters();
        if all.is_empty() {
            return Err(Error::device(
                "no GPU adapter found: install your GPU's Vulkan driver or, to train on the CPU, Mesa's lavapipe \
                 (Debian and Ubuntu: apt install mesa-vulkan-drivers)",
            ));
        }
        let infos: Vec<_> = all.iter().map(|adapter| adapter.info.clone()).collect();
        Ok(all[AdapterInfo::choose(&infos, wanted.unwrap_or("0"))?.index].clone())
    }
}

/// Every adapter on this machine, best first.
pub fn adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut found: Vec<_> = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
        .into_iter()
        .map(|handle| {
            let info = handle.get_info();
            let kind = match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
                _ => AdapterKind::Other,
            };
            let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
            let backend = info.backend.to_string();
            let pci = vulkan::pci_address(&handle).unwrap_or(info.device_pci_bus_id);
            let info = AdapterInfo { index: 0, name: info.name, backend, driver, kind, pci };
            Adapter { info, handle }
        })
        .collect();
    found.sort_by_key(|adapter| adapter.info.kind);
    for (index, adapter) in found.iter_mut().enumerate() {
        adapter.info.index = index;
    }
    found
}
