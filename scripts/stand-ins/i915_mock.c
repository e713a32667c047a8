// Preloaded into a program, this pretends that there is an Intel Xe GPU (Tiger Lake), well enough for Mesa 22's driver
// to list it and to compile pipelines under INTEL_NO_HW=1. The empty file `i915.node`, in the current folder, stands for
// its device node and backs its memory.
//
// Its PCI address is 0001:00:00.0, of the kind that wgpu does not report.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

enum { INTEL = 0x8086, TIGER_LAKE = 0x9a49, PAGE = 4096, MOST_OBJECTS = 65536 };

static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_RENDER] = "i915.node"};
static drmPciBusInfo address = {.domain = 1};
static drmPciDeviceInfo identity = {.vendor_id = INTEL, .device_id = TIGER_LAKE};
static drmDevice device = {nodes, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {.pci = &address}, {.pci = &identity}};

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int most) {
    if (devices) {
        devices[0] = &device;
    }
    return 1;
}

int drmGetDevice2(int node, uint32_t flags, drmDevicePtr *found) {
    *found = &device;
    return 0;
}

void drmFreeDevices(drmDevicePtr devices[], int count) {}

void drmFreeDevice(drmDevicePtr *found) {}

static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID: return TIGER_LAKE;
    case I915_PARAM_MMAP_GTT_VERSION: return 4;
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 12000000;
    default: return 1;
    }
}

// Answers the requests whose answers the driver reads. Every other request to the GPU succeeds and does nothing.
int ioctl(int node, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE) {
        int (*real)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
        return real(node, request, argument);
    }

    // Memory objects lie one after another in the node's file.
    static uint64_t offsets[MOST_OBJECTS], end;
    static unsigned objects;
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_VERSION): {
        struct drm_version *version = argument;
        if (version->name) {
            memcpy(version->name, "i915", 4);
            version->date[0] = version->desc[0] = '-';
        }
        version->name_len = 4;
        version->date_len = version->desc_len = 1;
        break;
    }
    case _IOC_NR(DRM_IOCTL_GET_CAP):
        ((struct drm_get_cap *)argument)->value = 1;
        break;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE):
        ((struct drm_syncobj_create *)argument)->handle = 1;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM): {
        drm_i915_getparam_t *wanted = argument;
        *wanted->value = parameter(wanted->param);
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_QUERY):
        ((struct drm_i915_query_item *)((struct drm_i915_query *)argument)->items_ptr)->length = -EINVAL;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM):
        // The size of the address space.
        ((struct drm_i915_gem_context_param *)argument)->value = 1ull << 48;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT): {
        struct drm_i915_gem_create *object = argument;
        object->handle = ++objects;
        offsets[object->handle] = end;
        end += (object->size + PAGE - 1) / PAGE * PAGE;
        return ftruncate(node, end);
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET): {
        struct drm_i915_gem_mmap_offset *mapping = argument;
        mapping->offset = offsets[mapping->handle];
        break;
    }
    }
    return 0;
}
