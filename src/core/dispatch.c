#include "core/dispatch.h"

#include "base/error.h"
#include "base/size.h"

static fr_status find_primitive(const fr_queue *queue, fr_primitive_id id, fr_primitive *found) {
    const fr_backend *backend = queue->device->backend;
    const fr_primitive *primitive =
        backend->find_primitive ? backend->find_primitive(queue->target.device, id) : NULL;
    if (!primitive)
        return FR_UNSUPPORTED;
    fr_read_sized(found, sizeof *found, primitive);
    return found->run ? FR_OK : FR_UNSUPPORTED;
}

/* A device declines without a message, and its errors do not know the operation's name. */
static fr_status explain(fr_status status, const char *operation, const fr_device *device) {
    if (status == FR_UNSUPPORTED)
        return fr_fail(status, "%s: %s has no kernel for this case", operation, device->string);
    if (status != FR_OK)
        return fr_fail(status, "%s: %s", operation, fr_last_error());
    return FR_OK;
}

static fr_status check_devices(const fr_launch *launch) {
    const fr_operand *first = &launch->operands[0];
    const fr_device *device = fr_tensor_device(first->tensor);
    for (const fr_operand *other = first + 1; other < first + launch->operand_count; other++)
        if (other->tensor && fr_tensor_device(other->tensor) != device)
            return fr_fail(FR_ERROR_VALUE, "%s: %s is on %s, but %s is on %s", launch->operation,
                           first->name, device->string, other->name,
                           fr_tensor_device(other->tensor)->string);
    if (launch->prepared && launch->prepared->device != device)
        return fr_fail(FR_ERROR_VALUE, "%s: %s is on %s, but the layer is on %s", launch->operation,
                       first->name, device->string, launch->prepared->device->string);
    return FR_OK;
}

static fr_status submit(const fr_launch *launch, fr_queue *queue) {
    fr_primitive primitive;
    FR_TRY(find_primitive(queue, launch->primitive, &primitive));
    for (int i = 0; i < launch->operand_count; i++)
        if (launch->operands[i].tensor)
            FR_TRY(fr_submit_after(queue, &launch->operands[i].tensor->buffer->usage));
    if (launch->prepared)
        FR_TRY(fr_submit_after(queue, &launch->prepared->usage));
    return primitive.run(queue->target, launch->args);
}

fr_status fr_dispatch(const fr_launch *launch) {
    FR_TRY(check_devices(launch));
    if (launch->is_empty)
        return FR_OK;
    fr_queue *queue = launch->operands[0].tensor->queue;
    fr_submit_begin(queue);
    fr_status status = submit(launch, queue);
    fr_submit_end(queue);
    return explain(status, launch->operation, queue->device);
}

fr_status fr_prepare(const char *operation, fr_queue *queue, fr_primitive_id id, const void *form,
                     fr_prepared *prepared) {
    fr_primitive *primitive = &prepared->primitive;
    fr_status status = find_primitive(queue, id, primitive);
    if (status != FR_OK || !primitive->create || !primitive->export_form || !primitive->destroy)
        return explain(FR_UNSUPPORTED, operation, queue->device);
    fr_submit_begin(queue);
    status = primitive->create(queue->target, form, &prepared->object, &prepared->bytes);
    fr_submit_end(queue);
    FR_TRY(explain(status, operation, queue->device));
    prepared->device = queue->device;
    prepared->usage.queue = fr_queue_retain(queue);
    return FR_OK;
}

fr_status fr_export_prepared(fr_prepared *prepared, fr_queue *queue, const void *form) {
    fr_submit_begin(queue);
    fr_status status = fr_submit_after(queue, &prepared->usage);
    if (status == FR_OK)
        status = prepared->primitive.export_form(queue->target, prepared->object, form);
    fr_submit_end(queue);
    return status;
}

void fr_destroy_prepared(fr_prepared *prepared) {
    fr_submit_free(&prepared->usage, prepared->primitive.destroy, prepared->object);
}

static fr_status transfer(const fr_tensor *tensor, const void *from_host, void *to_host) {
    fr_queue *queue = tensor->queue;
    const fr_backend *backend = queue->device->backend;
    void *memory = tensor->view.memory;
    int64_t offset = tensor->view.offset + tensor->low;
    size_t bytes = (size_t)(tensor->high - tensor->low);
    fr_submit_begin(queue);
    fr_status status = fr_submit_after(queue, &tensor->buffer->usage);
    if (status == FR_OK)
        status = to_host ? backend->copy_out(queue->target, memory, offset, to_host, bytes)
                         : backend->copy_in(queue->target, memory, offset, from_host, bytes);
    fr_submit_end(queue);
    return explain(status, "copy", queue->device);
}

fr_status fr_upload(fr_tensor *tensor, const void *host) {
    return transfer(tensor, host, NULL);
}

fr_status fr_download(const fr_tensor *tensor, void *host) {
    return transfer(tensor, NULL, host);
}
