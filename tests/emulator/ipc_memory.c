/* These tests share cuMemAlloc memory between two processes. */
#include "tests/emulator/processes.h"

#define LAZY CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS

/* The size is not a whole number of pages. */
#define BYTES (CHUNK - 64)

static CUipcMemHandle handle;

/* Sends the child the handle of an allocation that holds 5, 6, 7 and so on. */
static CUdeviceptr export_filled(void)
{
    CUdeviceptr data;

    CU(cuMemAlloc(&data, BYTES));
    launch_fill(NULL, (void *)data, BYTES, 5);
    CU(cuCtxSynchronize());
    CU(cuIpcGetMemHandle(&handle, data));
    SEND(handle);
    return data;
}

static CUdeviceptr open_received(void)
{
    CUdeviceptr data;

    RECEIVE(handle);
    CU(cuIpcOpenMemHandle(&data, handle, LAZY));
    return data;
}

static void read_and_write(void)
{
    CUdeviceptr data = open_received(), again, first;
    size_t size;
    unsigned type;

    ck_assert_uint_eq(spw_emu_counts().device_bytes, CHUNK);
    CU(cuMemGetAddressRange(&first, &size, data + 9));
    EXPECT(first == data && size == BYTES);
    CU(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, data));
    ck_assert_uint_eq(type, CU_MEMORYTYPE_DEVICE);
    CU(cuIpcOpenMemHandle(&again, handle, LAZY));
    ck_assert_uint_eq(again, data);
    CU(cuIpcCloseMemHandle(data));
    launch_check(NULL, (void *)data, BYTES, 5);
    launch_add(NULL, (void *)data, BYTES, 2);
    CU(cuIpcCloseMemHandle(data));
    ck_assert_uint_eq(wrong_words(), 0);
    GIVES(cuMemGetAddressRange(&first, &size, data), CUDA_ERROR_NOT_FOUND);
}

TEST(opened_memory_is_the_exporters_until_the_last_close)
{
    start_with_child(read_and_write, 0);

    CUdeviceptr data = export_filled();

    finish_child();
    launch_check(NULL, (void *)data, BYTES, 7);
    ck_assert_uint_eq(wrong_words(), 0);
    CU(cuMemFree(data));
    ck_assert_uint_eq(spw_emu_counts().device_bytes, 0);
    ck_assert_uint_eq(spw_emu_counts().violations, 0);
}

static void break_an_importers_rules(void)
{
    CUdeviceptr data = open_received(), again;
    CUipcMemHandle onward;
    CUcontext other;

    BREAKS(cuIpcOpenMemHandle(&again, handle, 0));
    BREAKS(cuMemFree(data));
    BREAKS(cuIpcCloseMemHandle(data + 4));
    GIVES(cuIpcGetMemHandle(&onward, data), CUDA_ERROR_INVALID_VALUE);
    CU(cuDevicePrimaryCtxRetain(&other, 1));
    CU(cuCtxSetCurrent(other));
    BREAKS(cuIpcCloseMemHandle(data));
    new_context();
    BREAKS(cuIpcOpenMemHandle(&again, handle, LAZY));
    rendezvous();
    rendezvous();
}

TEST(the_rules_of_ipc_memory_are_enforced_on_both_sides)
{
    CUdeviceptr opened;

    start_with_child(break_an_importers_rules, 0);

    CUdeviceptr data = export_filled();

    rendezvous();
    BREAKS(cuIpcOpenMemHandle(&opened, handle, LAZY));
    BREAKS(cuIpcGetMemHandle(&handle, data + 4));
    BREAKS(cuIpcCloseMemHandle(data));
    BREAKS(cuMemFree(data));
    rendezvous();

    /* The child's exit closes what it had open. */
    finish_child();
    CU(cuMemFree(data));
}

static bool has_peers;

static void open_on_the_second_gpu(void)
{
    CUdeviceptr data;
    int ordinal;

    CU(cuDevicePrimaryCtxRetain(&context, 1));
    CU(cuCtxSetCurrent(context));
    RECEIVE(handle);
    GIVES(cuIpcOpenMemHandle(&data, handle, LAZY),
          has_peers ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    if (!has_peers)
        return;
    CU(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, data));
    ck_assert_int_eq(ordinal, 0);
    launch_check(NULL, (void *)data, BYTES, 5);
    ck_assert_uint_eq(wrong_words(), 0);
}

TEST_EACH(another_gpu_opens_memory_only_if_it_is_a_peer, 2)
{
    has_peers = _i;
    gpu_configure("PEERS", has_peers);
    start_with_child(open_on_the_second_gpu, 0);
    export_filled();
    finish_child();
    ck_assert_uint_eq(spw_emu_counts().violations, 0);
}

static void export_two_and_free_one(void)
{
    CU(cuMemFree(export_filled()));
    export_filled();
    rendezvous();
}

TEST(a_forged_or_stale_handle_is_an_error_and_no_violation)
{
    CUipcMemHandle stale;
    CUdeviceptr data;

    start_with_child(export_two_and_free_one, 0);
    ck_assert_int_eq(times_printed("handle"), 0);
    RECEIVE(stale);

    CUdeviceptr kept = open_received();

    GIVES(cuIpcOpenMemHandle(&data, stale, LAZY), CUDA_ERROR_INVALID_HANDLE);
    ck_assert_int_eq(times_printed("the exporter has destroyed"), 1);
    handle.reserved[CU_IPC_HANDLE_SIZE / 2] ^= 1;
    GIVES(cuIpcOpenMemHandle(&data, handle, LAZY), CUDA_ERROR_INVALID_HANDLE);
    GIVES(cuIpcOpenMemHandle(&data, (CUipcMemHandle){{0}}, LAZY), CUDA_ERROR_INVALID_HANDLE);
    ck_assert_int_eq(times_printed("cuIpcOpenMemHandle: this machine's driver did not make"), 2);
    rendezvous();
    finish_child();

    /* What is open stays charged after its exporter exits. */
    ck_assert_uint_eq(spw_emu_counts().device_bytes, CHUNK);
    CU(cuIpcCloseMemHandle(kept));
    ck_assert_uint_eq(spw_emu_counts().device_bytes, 0);
    EXPECT_NO_VIOLATION();
}
