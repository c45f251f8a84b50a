/* The inside of a checkpoint, and the readers that fill it: one for each way of storing a model. */
#ifndef SK_FORMAT_READER_H
#define SK_FORMAT_READER_H

#include "base/arena.h"
#include "base/file.h"
#include "format/checkpoint.h"

#define SK_MAX_ATTACHMENT_BYTES ((size_t)1 << 30)

struct sk_checkpoint {
    sk_arena arena; /* all strings */
    const char *path;
    const char *source, *variant; /* as a packed file records them; else NULL */
    uint64_t weights_identity;
    bool may_be_bare, is_bare;
    json_object *config;
    sk_checkpoint *table_holder; /* the source of a packed file that lacks its tables; or NULL */

    sk_mapping *mappings;
    size_t mapping_count, mapping_capacity;
    sk_tensor *tensors; /* sorted by name once the reader is done */
    size_t tensor_count, tensor_capacity;
    sk_attachment *attachments;
    size_t attachment_count, attachment_capacity;
};

/* Takes over a mapping of `path`, even on failure. Refuses what a failed download leaves behind. */
saker_status sk_reader_keep(sk_checkpoint *checkpoint, const char *path, sk_mapping *mapping,
                            saker_error *error);

/* Maps a file, and keeps it. */
saker_status sk_reader_map(sk_checkpoint *checkpoint, const char *path, sk_mapping *mapping,
                           saker_error *error);

/* Both copy the name, and borrow the rest. An attachment replaces one of the same name. */
saker_status sk_reader_add_tensor(sk_checkpoint *checkpoint, const sk_tensor *tensor,
                                  saker_error *error);
saker_status sk_reader_add_attachment(sk_checkpoint *checkpoint, const sk_attachment *attachment,
                                      saker_error *error);

/* Replaces each tensor that holds all of a layer's experts by one for each, named as checkpoints
 * that keep them apart do: "<layer>.mlp.experts.<number>.gate_proj.weight". */
saker_status sk_reader_split_experts(sk_checkpoint *checkpoint, saker_error *error);

/* Makes look-ups by name work, and refuses a name that is there twice. */
saker_status sk_reader_sort_tensors(sk_checkpoint *checkpoint, saker_error *error);

/* Parses the attached config.json, and refuses quantization schemes that we lack. */
saker_status sk_reader_parse_config(sk_checkpoint *checkpoint, saker_error *error);

/* Reads the list `key` of `entry`: at most `most` sizes. */
saker_status sk_reader_sizes(const json_object *entry, const char *key, int most, size_t *sizes,
                             int *count, saker_error *error);

/* Checks that the tensor's size is what its shape needs, at `bits` an element. */
saker_status sk_reader_check_size(const sk_tensor *tensor, size_t bits, saker_error *error);

saker_status sk_read_folder(sk_checkpoint *checkpoint, sk_checkpoint_parts parts,
                            saker_error *error);
saker_status sk_read_safetensors(sk_checkpoint *checkpoint, const char *path, saker_error *error);

/* Attaches the template and the end token of a tiny-agent folder, which has neither. */
saker_status sk_complete_tiny_agent(sk_checkpoint *checkpoint, saker_error *error);

/* `file` is at the checkpoint's path, and is the first part if the model is split. */
saker_status sk_read_gguf(sk_checkpoint *checkpoint, const sk_mapping *file,
                          sk_checkpoint_parts parts, saker_error *error);

bool sk_is_packed_file(const sk_mapping *file);
saker_status sk_read_packed(sk_checkpoint *checkpoint, const sk_mapping *file,
                            sk_checkpoint_parts parts, saker_error *error);

#endif
