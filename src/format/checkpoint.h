/* A checkpoint: one directory of tensors and attached files, whatever they were stored as. */
#ifndef SK_FORMAT_CHECKPOINT_H
#define SK_FORMAT_CHECKPOINT_H

#include "base/file.h"
#include "base/json.h"
#include "format/encoding.h"

#define SK_MAX_RANK 8

typedef struct sk_tensor {
    const char *name;
    const char *path; /* the file that holds it, for messages */
    sk_type type;
    const char *type_name;               /* as the file spells it, for messages */
    sk_encoding encoding;                /* if the type is SK_TYPE_PACKED, whose rank is 2 */
    const struct sk_gguf_blocks *blocks; /* if it is of a quantized GGUF type; see foreign.h */
    int rank;
    size_t shape[SK_MAX_RANK];
    const void *data; /* [size], mapped; 64-byte aligned in a packed file, else maybe unaligned */
    size_t size;      /* bytes, checked against the type, the shape and the file */
} sk_tensor;

/* One of the small files beside the weights: config.json, generation_config.json,
 * tokenizer.json, tokenizer_config.json, special_tokens_map.json or chat_template.jinja.
 * A packed file holds the built tokenizer, SK_TOKENIZER_IMAGE, in place of tokenizer.json.
 * A GGUF file's are made from its metadata, which itself stands for tokenizer.json. */
typedef struct sk_attachment {
    const char *name;
    const char *path;  /* for messages */
    sk_bytes bytes;    /* 64-byte aligned in a packed file */
    uint64_t identity; /* changes whenever the bytes do */
} sk_attachment;

#define SK_TOKENIZER_IMAGE "tokenizer.image"

/* A module whose weight divides each frequency of the rotary embedding. Only GGUF has it. */
#define SK_ROPE_DIVISORS "model.rope_divisors"

/* A flag in the config: gains that the family has as 1 + w are stored with the 1 added. GGUF does
 * that. */
#define SK_WHOLE_GAINS "whole_gains"

/* Everything that a checkpoint lends lives until it is closed. */
typedef struct sk_checkpoint sk_checkpoint;

typedef enum sk_checkpoint_parts {
    SK_ATTACHMENTS_ONLY,
    SK_WITH_TENSORS, /* also requires a config.json */
} sk_checkpoint_parts;

/* Opens a folder, a GGUF file or a packed file. A NULL `path` gives an empty checkpoint. */
saker_status sk_checkpoint_open(const char *path, sk_checkpoint_parts parts,
                                sk_checkpoint **checkpoint, saker_error *error);

/* The same with tensors, but a folder that lacks some or all files of weights gives a bare
 * checkpoint: one with a config, and no tensors. */
saker_status sk_checkpoint_open_or_bare(const char *path, sk_checkpoint **checkpoint,
                                        saker_error *error);
bool sk_checkpoint_is_bare(const sk_checkpoint *checkpoint);

void sk_checkpoint_close(sk_checkpoint *checkpoint);

/* Attaches the user's file under `name`, in place of the checkpoint's own. The file may be a
 * pipe. Does nothing if `path` is NULL. */
saker_status sk_checkpoint_attach(sk_checkpoint *checkpoint, const char *name, const char *path,
                                  saker_error *error);

/* A lookup table is large, and is read a few rows at a time. It stays in the file that it came in,
 * as it is. */
bool sk_tensor_is_table(const sk_tensor *tensor);

/* Replaces `*checkpoint` by its packed form, which gets its tables. Takes over `packed` even on
 * failure. */
saker_status sk_checkpoint_replace(sk_checkpoint **checkpoint, sk_checkpoint *packed,
                                   saker_error *error);

/* Changes whenever a file that holds a table does. Reads no weights. */
uint64_t sk_checkpoint_table_identity(const sk_checkpoint *checkpoint);

/* Whether a config is of the tiny-agent architecture, whose exporter writes no model_type. */
bool sk_is_tiny_agent(const json_object *config);

const char *sk_checkpoint_path(const sk_checkpoint *checkpoint); /* absolute */
bool sk_checkpoint_is_packed(const sk_checkpoint *checkpoint);

/* Changes whenever a file of the checkpoint does, attached ones included. Reads no weights. */
uint64_t sk_checkpoint_identity(const sk_checkpoint *checkpoint);

/* The parsed config.json; NULL if opened without tensors. */
const json_object *sk_checkpoint_config(const sk_checkpoint *checkpoint);

/* Look-ups by name give NULL for what is absent; by index, NULL past the last. */
const sk_tensor *sk_checkpoint_tensor(const sk_checkpoint *checkpoint, const char *name);
const sk_tensor *sk_checkpoint_part(const sk_checkpoint *checkpoint, const char *module,
                                    const char *part); /* the tensor "<module>.<part>" */
const sk_tensor *sk_checkpoint_tensor_at(const sk_checkpoint *checkpoint, size_t index);
const sk_attachment *sk_checkpoint_attachment(const sk_checkpoint *checkpoint, const char *name);
const sk_attachment *sk_checkpoint_attachment_at(const sk_checkpoint *checkpoint, size_t index);

/* Takes all of its files out of resident memory. */
void sk_checkpoint_evict(const sk_checkpoint *checkpoint);

/* The files that its tensors and attachments lie in. The first gives the index of the one that
 * holds `data`, or how many there are if none does. */
size_t sk_checkpoint_find_mapping(const sk_checkpoint *checkpoint, const void *data);
const sk_mapping *sk_checkpoint_mapping_at(const sk_checkpoint *checkpoint, size_t index);

#endif
