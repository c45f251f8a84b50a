/* Quantizing and repacking a checkpoint, a few matrices at a time.
 *
 * The calibration text runs through the model once. Each matrix is quantized when its input
 * arrives and then runs in its new form, so later layers are fitted to the inputs that they will
 * really get, and only the matrices in hand need to be in memory. */
#include "engine/convert.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "format/packed_layout.h"
#include "quant/pack.h"
#include "quant/recipe.h"
#include "text/text.h"

/* Beyond this, calibration would take hours on a small machine. */
static const double most_calibrated_parameters = 20e9;

enum { MOST_TOUCHED_BYTES = 256 << 20 };

typedef struct converter {
    const sk_conversion *task;
    sk_packed_writer *writer;
    saker_model *model;
    size_t passage_count; /* of the calibration text */
    sk_statistics statistics;
    sk_packed packed[SK_MAX_PARTS]; /* what the latest projection's matrices point into */
    sk_packed widened;              /* an FP8 matrix on its way to be quantized */
    double parameters, parameters_done;
    size_t touched_bytes; /* of the source, since all of it was last evicted */
} converter;

static double parameter_count(const sk_weight *weight) {
    return (double)weight->matrix.rows * (double)weight->matrix.columns;
}

static saker_status report(const converter *self, saker_error *error) {
    const saker_model_options *options = self->task->options;
    if (options->on_progress)
        options->on_progress(options->user, self->task->bits ? "quantizing" : "repacking",
                             self->parameters_done / self->parameters);
    if (options->cancel && options->cancel(options->user))
        return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
    return SAKER_OK;
}

/* Writes a weight as `packed`, or as it is if that is NULL. */
static saker_status write_weight(converter *self, sk_weight *weight, const sk_packed *packed,
                                 saker_error *error) {
    sk_tensor tensor = *weight->tensor;
    if (packed) {
        weight->matrix = packed->matrix;
        tensor.type = packed->matrix.type;
        tensor.encoding = packed->matrix.encoding;
        tensor.shape[1] = packed->matrix.columns;
        tensor.data = packed->matrix.data;
        tensor.size = sk_matrix_bytes(&packed->matrix);
    }
    SK_TRY(sk_packed_add_tensor(self->writer, &tensor, error));
    sk_file_evict(weight->tensor->data, weight->tensor->size);
    self->touched_bytes += weight->tensor->size;
    if (self->touched_bytes >
        MOST_TOUCHED_BYTES) { /* scales, and pages mapped beside the weights */
        sk_checkpoint_evict(self->task->source);
        self->touched_bytes = 0;
    }
    self->parameters_done += parameter_count(weight);
    return report(self, error);
}

static saker_status blame(saker_status status, const sk_weight *weight, saker_error *error) {
    if (status == SAKER_ERROR_FORMAT)
        sk_error_context(status, error, "%s: %s", weight->tensor->path, weight->tensor->name);
    return status;
}

static int bits_for(const converter *self, const sk_weight *weight) {
    int asked = self->task->bits;
    return asked ? sk_recipe_bits(asked, weight, &self->model->network.shape) : 0;
}

static saker_status widen_weight(converter *self, const sk_weight *weight, sk_type type,
                                 sk_packed *widened, saker_error *error) {
    return blame(
        sk_widen(self->task->compute.pool, &weight->matrix, &weight->foreign, type, widened, error),
        weight, error);
}

static saker_status quantize_weight(converter *self, sk_weight *weight, sk_packed *packed,
                                    saker_error *error) {
    int bits = bits_for(self, weight);
    const sk_matrix *floats = &weight->matrix;
    if (weight->foreign.read_row) {
        SK_TRY(widen_weight(self, weight, SK_TYPE_F32, &self->widened, error));
        floats = &self->widened.matrix;
    }
    SK_TRY(blame(sk_quantize(&self->task->compute, floats, bits, &self->statistics, packed, error),
                 weight, error));
    return write_weight(self, weight, packed, error);
}

static sk_matrix form_of(const converter *self, const sk_weight *weight) {
    return sk_converted_form(self->task->bits, weight, &self->model->network.shape);
}

static size_t written_bytes(const converter *self, const sk_weight *weight) {
    sk_matrix form = form_of(self, weight);
    return SK_ROUND_UP(sk_matrix_bytes(&form), SK_PACKED_ALIGNMENT);
}

/* Calibration goes on with the matrices that an earlier run wrote. */
static saker_status read_back(converter *self, const sk_projection *projection,
                              saker_error *error) {
    for (size_t part = 0; part < projection->part_count; part++) {
        sk_weight *weight = (sk_weight *)projection->parts[part].matrix;
        sk_packed *packed = &self->packed[part];
        sk_matrix form = form_of(self, weight);
        SK_TRY(sk_packed_reset(packed, form.rows, form.columns, form.encoding, error));
        SK_TRY(
            sk_packed_read_next(self->writer, packed->memory.data, sk_matrix_bytes(&form), error));
        SK_TRY(write_weight(self, weight, packed, error));
    }
    return SAKER_OK;
}

static saker_status observe(void *context, const sk_projection *projection, const float *input,
                            size_t rows, size_t stride, saker_error *error) {
    converter *self = context;
    const sk_weight *first = (const sk_weight *)projection->parts[0].matrix;
    if (first->role == SK_ROLE_ROUTER) /* the layer before ran its experts as they are stored */
        sk_checkpoint_evict(self->task->source);
    if (!bits_for(self, first))
        return SAKER_OK;
    size_t bytes = 0;
    for (size_t part = 0; part < projection->part_count; part++)
        bytes += written_bytes(self, (const sk_weight *)projection->parts[part].matrix);
    if (sk_packed_has_next(self->writer, bytes))
        return read_back(self, projection, error);
    sk_samples samples = {input, rows, stride, first->matrix.columns, 0};
    for (size_t part = 0; part < projection->part_count; part++)
        if (((const sk_weight *)projection->parts[part].matrix)->role == SK_ROLE_VALUE)
            samples.sink_count = self->passage_count;
    SK_TRY(blame(sk_statistics_measure(&self->statistics, &self->task->compute, &samples, error),
                 first, error));
    for (size_t part = 0; part < projection->part_count; part++)
        SK_TRY(quantize_weight(self, (sk_weight *)projection->parts[part].matrix,
                               &self->packed[part], error));
    return SAKER_OK;
}

/* FP8 cannot run as it is stored, and calibration replaces only a projection's matrices. */
static bool can_run_unconverted(const sk_weight *weight) {
    sk_role role = weight->role;
    return !weight->foreign.tensor ||
           (role != SK_ROLE_EMBEDDING && role != SK_ROLE_HEAD && role != SK_ROLE_EXPANSION &&
            role != SK_ROLE_ROUTER && role != SK_ROLE_EXPERT);
}

static const char *why_uncalibrated(const converter *self, const saker_tokenizer *tokenizer) {
    if (!tokenizer)
        return "has no usable tokenizer";
    if (self->parameters > most_calibrated_parameters)
        return "is too large to run while loading";
    for (const sk_weight *weight = self->model->network.weights; weight; weight = weight->next)
        if (!can_run_unconverted(weight))
            return "cannot run in FP8";
    return NULL;
}

static saker_status calibrate(converter *self, const saker_tokenizer *tokenizer,
                              saker_error *error) {
    const char *reason = why_uncalibrated(self, tokenizer);
    if (!reason)
        return sk_run_calibration(self->model, tokenizer, &self->passage_count, error);
    char notice[128];
    snprintf(notice, sizeof notice, "the model %s, so it is quantized without calibration", reason);
    sk_notify(self->task->options, notice);
    return SAKER_OK;
}

static saker_status convert_weight(converter *self, sk_weight *weight, saker_error *error) {
    const sk_compute *compute = &self->task->compute;
    if (weight->role == SK_ROLE_TABLE) {
        if (self->task->with_tables)
            SK_TRY(sk_packed_add_tensor(self->writer, weight->tensor, error));
        sk_file_evict(weight->tensor->data, weight->tensor->size); /* calibration touched some */
        return SAKER_OK;
    }
    sk_matrix form = form_of(self, weight);
    bool changes = form.type != weight->matrix.type;
    if (changes && sk_packed_has_next(self->writer, written_bytes(self, weight)))
        return write_weight(self, weight, &(sk_packed){.matrix = form}, error);
    sk_type float_type = sk_widened_type(weight, self->task->bits);
    if (float_type != SK_TYPE_OTHER) {
        SK_TRY(widen_weight(self, weight, float_type, self->packed, error));
        return write_weight(self, weight, self->packed, error);
    }
    if (weight->foreign.read) {
        SK_TRY(
            blame(sk_repack(compute->pool, &weight->foreign, self->packed, error), weight, error));
        return write_weight(self, weight, self->packed, error);
    }
    if (!bits_for(self, weight))
        return write_weight(self, weight, NULL, error);
    SK_TRY(sk_statistics_measure(&self->statistics, compute,
                                 &(sk_samples){.columns = weight->matrix.columns}, error));
    return quantize_weight(self, weight, self->packed, error);
}

typedef struct pending {
    sk_weight *weight;
    uintptr_t order;
} pending;

static int compare_order(const void *left, const void *right) {
    const pending *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

/* A packed source keeps its order and tables come last, so that a copy of a kept file has the bytes
 * that converting afresh would give. */
static saker_status convert_the_rest(converter *self, saker_error *error) {
    pending *list = NULL;
    size_t count = 0, capacity = 0;
    saker_status status = SAKER_OK;
    bool is_copy = sk_checkpoint_is_packed(self->task->source);
    for (sk_weight *weight = self->model->network.weights; weight; weight = weight->next) {
        if (weight->matrix.data != weight->tensor->data) /* replaced in calibration */
            continue;
        if (!SK_RESERVE(list, capacity, count + 1)) {
            free(list);
            return sk_fail_memory(error);
        }
        uintptr_t order = is_copy ? (uintptr_t)weight->tensor->data : count;
        list[count] =
            (pending){weight, weight->role == SK_ROLE_TABLE ? UINTPTR_MAX / 2 + count : order};
        count++;
    }
    if (list)
        qsort(list, count, sizeof *list, compare_order);
    for (size_t i = 0; i < count && status == SAKER_OK; i++)
        status = convert_weight(self, list[i].weight, error);
    free(list);
    return status;
}

static saker_status convert(converter *self, const saker_tokenizer *tokenizer, saker_error *error) {
    sk_weight *weights = self->model->network.weights;
    uint64_t bytes = 0;
    for (const sk_weight *weight = weights; weight; weight = weight->next) {
        bool is_table = weight->role == SK_ROLE_TABLE;
        self->parameters += is_table ? 0 : parameter_count(weight);
        bytes += is_table && !self->task->with_tables ? 0 : written_bytes(self, weight);
    }
    SK_TRY(sk_packed_expect(self->writer, bytes, error));
    SK_TRY(report(self, error));
    if (self->task->bits)
        SK_TRY(calibrate(self, tokenizer, error));
    SK_TRY(convert_the_rest(self, error));
    return sk_pack_attachments(self->task->source, tokenizer, self->task->replacement, self->writer,
                               error);
}

saker_status sk_convert(const sk_conversion *task, sk_packed_writer *writer, saker_error *error) {
    converter self = {.task = task, .writer = writer};
    sk_cpu_options cpu = {task->compute.kernels, task->compute.pool, .single_step = true,
                          .observer = {observe, &self}};
    SK_TRY(sk_model_bind(task->source, &cpu, false, &self.model, error));

    /* A model runs on token ids without a tokenizer, but a passing failure must not be kept. */
    saker_tokenizer *tokenizer = NULL;
    saker_status status = sk_text_open(task->source, &tokenizer, error);
    if (status != SAKER_ERROR_MEMORY)
        status = convert(&self, status == SAKER_OK ? tokenizer : NULL, error);

    saker_tokenizer_free(tokenizer);
    for (size_t part = 0; part < SK_MAX_PARTS; part++)
        sk_pages_free(&self.packed[part].memory);
    sk_pages_free(&self.widened.memory);
    sk_statistics_free(&self.statistics);
    saker_model_free(self.model);
    return status;
}
