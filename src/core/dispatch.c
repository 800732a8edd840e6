#include "core/dispatch.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"
#include "core/fallback.h"
#include "core/interrupt.h"
#include "core/registry.h"

static fr_status find_primitive(const fr_queue *queue, fr_primitive_id id, fr_primitive *found) {
    const fr_backend *backend = queue->device->backend;
    const fr_primitive *primitive =
        backend->find_primitive ? backend->find_primitive(queue->target.device, id) : NULL;
    if (!primitive)
        return FR_UNSUPPORTED;
    fr_read_sized(found, sizeof *found, primitive);
    return found->run ? FR_OK : FR_UNSUPPORTED;
}

bool fr_has_primitive(const fr_queue *queue, fr_primitive_id id) {
    fr_primitive primitive;
    return find_primitive(queue, id, &primitive) == FR_OK;
}

/* A device's errors do not know the operation's name. */
static fr_status explain(fr_status status, const char *operation) {
    return status == FR_OK ? FR_OK : fr_fail(status, "%s: %s", operation, fr_last_error());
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
    if (launch->prepared && launch->prepared->is_only_twin)
        return FR_UNSUPPORTED;
    for (int i = 0; i < launch->operand_count; i++)
        if (launch->operands[i].tensor)
            FR_TRY(fr_submit_after(queue, &launch->operands[i].tensor->buffer->usage));
    if (launch->prepared)
        FR_TRY(fr_submit_after(queue, &launch->prepared->usage));
    return primitive.run(queue->target, launch->args);
}

fr_status fr_run_natively(const fr_launch *launch) {
    fr_queue *queue = launch->operands[0].tensor->queue;
    fr_submit_begin(queue);
    fr_status status = submit(launch, queue);
    fr_submit_end(queue);
    return status;
}

fr_status fr_dispatch(const fr_launch *launch) {
    FR_TRY(check_devices(launch));
    if (launch->is_empty)
        return FR_OK;
    const bool may_stop = launch->may_stop && fr_tensor_device(launch->operands[0].tensor)->is_cpu;
    if (may_stop)
        fr_allow_interrupts();
    fr_status status = fr_run_natively(launch);
    if (may_stop && fr_end_interrupts())
        status = fr_fail(FR_INTERRUPTED, "interrupted");
    return explain(status == FR_UNSUPPORTED ? fr_fall_back(launch) : status, launch->operation);
}

static fr_status create(fr_queue *queue, fr_primitive_id id, const void *form,
                        fr_prepared *prepared) {
    fr_primitive *primitive = &prepared->primitive;
    FR_TRY(find_primitive(queue, id, primitive));
    if (!primitive->create || !primitive->export_form || !primitive->destroy)
        return FR_UNSUPPORTED;
    fr_submit_begin(queue);
    fr_status status = primitive->create(queue->target, form, &prepared->object, &prepared->bytes);
    fr_submit_end(queue);
    if (status == FR_OK)
        prepared->usage.queue = fr_queue_retain(queue);
    return status;
}

fr_status fr_prepare_twin(fr_primitive_id id, const void *form, fr_prepared *prepared) {
    fr_queue *cpu = NULL;
    FR_TRY(fr_queue_or_cpu(&cpu));
    fr_prepared *twin = fr_allocate(sizeof *twin, "a fallback"), *none = NULL;
    if (!twin)
        return FR_ERROR_MEMORY;
    *twin = (fr_prepared){.device = cpu->device};
    fr_status status = create(cpu, id, form, twin);
    if (status == FR_OK && atomic_compare_exchange_strong(&prepared->twin, &none, twin))
        return FR_OK;
    if (status == FR_OK)
        fr_destroy_prepared(twin);
    fr_free(twin);
    return status;
}

fr_status fr_prepare(const char *operation, fr_queue *queue, fr_primitive_id id, const void *form,
                     fr_prepared *prepared) {
    prepared->device = queue->device;
    fr_status status = create(queue, id, form, prepared);
    prepared->is_only_twin = status == FR_UNSUPPORTED;
    if (prepared->is_only_twin && (status = fr_prepare_twin(id, form, prepared)) == FR_OK)
        prepared->bytes = atomic_load(&prepared->twin)->bytes;
    return explain(status, operation);
}

fr_status fr_export_prepared(fr_prepared *prepared, fr_queue *queue, const void *form) {
    fr_prepared *twin = atomic_load(&prepared->twin);
    if (twin)
        return fr_export_prepared(twin, twin->usage.queue, form);
    fr_submit_begin(queue);
    fr_status status = fr_submit_after(queue, &prepared->usage);
    if (status == FR_OK)
        status = prepared->primitive.export_form(queue->target, prepared->object, form);
    fr_submit_end(queue);
    return status;
}

void fr_destroy_prepared(fr_prepared *prepared) {
    fr_prepared *twin = atomic_load(&prepared->twin);
    if (twin)
        fr_destroy_prepared(twin);
    fr_free(twin);
    if (!prepared->is_only_twin)
        fr_submit_free(&prepared->usage, prepared->primitive.destroy, prepared->object);
}
