// shader_stats FILE...
//
// Compiles each SPIR-V file on the first Vulkan device, and prints a line for each: the file, and then the driver's
// statistics as NAME=VALUE, separated by tabs. Nothing is dispatched, so the device need not exist.

#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define CHECK(call)                                              \
    do {                                                         \
        VkResult result = (call);                                \
        if (result < 0) {                                        \
            fprintf(stderr, "%s gave %d\n", #call, (int)result); \
            exit(1);                                             \
        }                                                        \
    } while (0)

enum { MOST_WORDS = 1 << 20, MOST_BINDINGS = 32, MOST_STATISTICS = 64 };
// From the SPIR-V specification.
enum { HEADER_WORDS = 5, ID_BOUND_WORD = 3, OP_VARIABLE = 59, OP_DECORATE = 71, BINDING = 33, UNIFORM_CLASS = 2 };

static VkDevice open_device(void) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    CHECK(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice adapter;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &adapter));

    const char *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, .pipelineExecutableInfo = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
    // wgpu always turns this on, and it changes the code.
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE};
    VkDeviceCreateInfo device_info = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &statistics, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension, .pEnabledFeatures = &features};
    VkDevice device;
    CHECK(vkCreateDevice(adapter, &device_info, NULL, &device));
    return device;
}

// A layout with every buffer that the module declares.
static VkPipelineLayout layout_of(VkDevice device, const uint32_t *words, size_t length) {
    // For each id, its binding plus one.
    uint32_t *bound = calloc(words[ID_BOUND_WORD], sizeof *bound);
    VkDescriptorSetLayoutBinding bindings[MOST_BINDINGS];
    uint32_t count = 0;
    for (const uint32_t *at = words + HEADER_WORDS; at < words + length; at += at[0] >> 16) {
        uint32_t operation = at[0] & 0xffff;
        if (operation == OP_DECORATE && at[2] == BINDING) {
            bound[at[1]] = at[3] + 1;
        } else if (operation == OP_VARIABLE && bound[at[2]] && count < MOST_BINDINGS) {
            VkDescriptorType type =
                at[3] == UNIFORM_CLASS ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
            bindings[count++] = (VkDescriptorSetLayoutBinding){bound[at[2]] - 1, type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
        }
    }
    free(bound);
    VkDescriptorSetLayoutCreateInfo set_info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = count, .pBindings = bindings};
    VkDescriptorSetLayout set;
    CHECK(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));
    VkPipelineLayoutCreateInfo layout_info = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
    return layout;
}

static VkPipeline compile(VkDevice device, const char *path) {
    static uint32_t words[MOST_WORDS];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    size_t length = fread(words, sizeof *words, MOST_WORDS, file);
    fclose(file);
    VkShaderModuleCreateInfo module_info = {
        VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = length * sizeof *words, .pCode = words};
    VkPipelineShaderStageCreateInfo stage = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"};
    CHECK(vkCreateShaderModule(device, &module_info, NULL, &stage.module));
    VkComputePipelineCreateInfo pipeline_info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
        .stage = stage, .layout = layout_of(device, words, length)};
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipeline_info, NULL, &pipeline));
    return pipeline;
}

int main(int argc, char **argv) {
    VkDevice device = open_device();
    PFN_vkGetPipelineExecutableStatisticsKHR get_statistics =
        (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
    for (int at = 1; at < argc; at++) {
        VkPipelineExecutableInfoKHR executable = {
            VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = compile(device, argv[at])};
        VkPipelineExecutableStatisticKHR statistics[MOST_STATISTICS] = {0};
        uint32_t count = MOST_STATISTICS;
        for (uint32_t each = 0; each < count; each++) {
            statistics[each].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
        }
        CHECK(get_statistics(device, &executable, &count, statistics));
        printf("%s", argv[at]);
        for (uint32_t each = 0; each < count; each++) {
            printf("\t%s=%llu", statistics[each].name, (unsigned long long)statistics[each].value.u64);
        }
        printf("\n");
    }
    return 0;
}
