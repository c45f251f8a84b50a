/* Preloaded into the programs under test, to suit two Vulkan calls to a software driver. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

typedef void command(void);
typedef command *finder(void *instance, const char *name);
typedef int waiter(void *device, uint32_t count, void *const *fences, uint32_t all, uint64_t limit);

__attribute__((visibility("default"))) finder vkGetInstanceProcAddr;

static void *find_in_loader(const char *name) {
    return dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name);
}

/* ggml leaves destroyed buffers in bindings that a shader does not use, as Vulkan allows. Mesa 22
 * then corrupts the heap, so the handles stay. Their memory is still freed. */
static void keep_buffer(void *device, void *buffer, const void *allocator) {
    (void)device;
    (void)buffer;
    (void)allocator;
}

/* ggml polls, on a core that the driver needs. */
static int wait_for_fence(void *device, void *fence) {
    static waiter *wait_for_fences;
    if (!wait_for_fences)
        wait_for_fences = (waiter *)find_in_loader("vkWaitForFences");
    return wait_for_fences(device, 1, &fence, 1, UINT64_MAX);
}

command *vkGetInstanceProcAddr(void *instance, const char *name) {
    if (strcmp(name, "vkDestroyBuffer") == 0)
        return (command *)keep_buffer;
    if (strcmp(name, "vkGetFenceStatus") == 0)
        return (command *)wait_for_fence;
    return ((finder *)find_in_loader("vkGetInstanceProcAddr"))(instance, name);
}
