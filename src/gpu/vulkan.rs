//! Two things that wgpu gets wrong on Vulkan, mended.

use naga::{Barrier, Block, Module, Statement};

/// Makes each `subgroupBarrier()` in a kernel's `main` order workgroup memory, as it does on Metal.
///
/// naga's SPIR-V for it names no memory that Vulkan knows, which is invalid and promises nothing. With both flags set,
/// naga still has only the subgroup wait, and adds workgroup memory to what is ordered.
pub fn mend_subgroup_barriers(module: &mut Module) {
    fn mend(block: &mut Block) {
        for statement in block.iter_mut() {
            match statement {
                Statement::ControlBarrier(flags) if *flags == Barrier::SUB_GROUP => *flags |= Barrier::WORK_GROUP,
                Statement::Block(inner) => mend(inner),
                Statement::If { accept, reject, .. } => [accept, reject].into_iter().for_each(mend),
                Statement::Loop { body, continuing, .. } => [body, continuing].into_iter().for_each(mend),
                Statement::Switch { cases, .. } => cases.iter_mut().for_each(|case| mend(&mut case.body)),
                _ => {}
            }
        }
    }
    mend(&mut module.entry_points[0].function.body);
}

/// A Vulkan adapter's PCI address. wgpu leaves it out when the bus and the device are both 0, as they are in virtual
/// machines that give each GPU a PCI domain of its own.
#[cfg(any(target_os = "linux", windows))]
pub(super) fn pci_address(adapter: &wgpu::Adapter) -> Option<String> {
    /// `VkPhysicalDevicePCIBusInfoPropertiesEXT`.
    #[repr(C)]
    #[derive(Default)]
    struct BusInfo {
        structure_type: i32,
        next: usize,
        domain: u32,
        bus: u32,
        device: u32,
        function: u32,
    }
    const BUS_INFO: i32 = 1_000_212_000;
    const VULKAN_1_1: u32 = 1 << 22 | 1 << 12;

    // SAFETY: the adapter is only queried.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, capabilities) = (adapter.shared_instance(), adapter.physical_device_capabilities());
    let version = instance.instance_api_version().min(capabilities.properties().api_version);
    if version < VULKAN_1_1 || !capabilities.supports_extension(c"VK_EXT_pci_bus_info") {
        return None;
    }
    let mut info = BusInfo { structure_type: BUS_INFO, ..BusInfo::default() };
    // SAFETY: the version and the extension are there, and `info` has Vulkan's layout and outlives the call.
    let query = |properties: &mut _| unsafe {
        instance.raw_instance().get_physical_device_properties2(adapter.raw_physical_device(), properties);
    };
    // wgpu does not export this struct's type, so a first call names it.
    let mut properties = Default::default();
    query(&mut properties);
    properties.p_next = (&raw mut info).cast();
    query(&mut properties);
    let BusInfo { domain, bus, device, function, .. } = info;
    // All zeros is the host bridge's address, which drivers give when they know none.
    (domain | bus | device != 0).then(|| format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"))
}

#[cfg(not(any(target_os = "linux", windows)))]
pub(super) fn pci_address(_: &wgpu::Adapter) -> Option<String> {
    None
}
