/* A model: immutable weights that any number of sequences and threads share. */
#ifndef SAKER_MODEL_H
#define SAKER_MODEL_H

#include "saker/common.h"
#include "saker/tokenizer.h"

typedef struct saker_model saker_model;

typedef struct saker_model_options {
    size_t size;
    int32_t bits;    /* quantize float weights to 2, 3, 4, 5, 6 or 8 bits; 0: use as stored
                      * (a tiny-agent model: 8, unless `exact`) */
    int32_t threads; /* 0: as many as the affinity mask and the cgroup quota allow */
    /* "ref"; "avx2", "avx512bw", "avxvnni", "avx512" or "avx512bf16" on x86-64; "neon" or "i8mm" on
     * Arm. NULL: the best that this CPU has, but never "avx512bf16", which changes the results. */
    const char *isa;
    bool exact;                 /* f32 activations and cache, for comparing with a reference */
    int32_t kv_bits;            /* the attention cache's precision: 16 (the default) or 8 */
    const char *tokenizer_file; /* as in saker_tokenizer_options */
    const char *template_file;

    /* Called on the loading thread. `fraction` runs from 0 to 1 for each stage. */
    void (*on_progress)(void *user, const char *stage, double fraction);
    void (*on_notice)(void *user, const char *message);
    saker_cancel_fn *cancel;
    void *user;

    /* At most one drafter, which then guesses tokens for every reply: see saker_generate_options.
     * A draft model is smaller, has the same vocabulary, and is loaded with the options above but
     * for the two files. */
    const char *draft_model; /* its path */
    bool mtp;                /* the model's own head for multi-token prediction */

    /* The folder of a LoRA adapter, for every sequence that is given no other. It is no part of
     * what saker_model_save writes. */
    const char *adapter;

    /* Latent attention makes each head's keys and values anew in every step, instead of folding
     * their matrices into the queries and results. That suits only long prompts. */
    bool rebuilt_mla;

    /* For the weights, a step and the sequences' state. Experts that do not fit are read from disk
     * as they are needed: see memory.h. 0: nine tenths of the memory that is free and that the
     * cgroups allow, which binds only a model with experts. */
    uint64_t memory_bytes;
    int32_t wave_size; /* the most experts that are read or run together; 0: 64 */

    /* "cpu" (the default) or "gpu", which needs a build with ggml. A GPU's results are close to the
     * CPU's, but their bits may depend on the batch. */
    const char *device;
} saker_model_options;

/* Loads a Hugging Face or MLX folder, a GGUF file or a packed .saker file. Weights that need
 * quantizing or repacking are kept in the cache folder, so that the next load only maps a file. */
SAKER_API saker_status saker_model_load(const char *path, const saker_model_options *options,
                                        saker_model **model, saker_error *error);

/* Free the model's sequences first. */
SAKER_API void saker_model_free(saker_model *model);

/* Writes the model as one self-contained packed file, replacing `path` atomically. */
SAKER_API saker_status saker_model_save(const saker_model *model, const char *path,
                                        saker_error *error);

/* The same without loading the model: it is converted a matrix at a time, straight into
 * "<out>.partial", which then becomes `out`. If that is cut off, the same call goes on from there.
 */
SAKER_API saker_status saker_model_pack(const char *path, const saker_model_options *options,
                                        const char *out, saker_error *error);

/* Lends the model's tokenizer for the model's lifetime. Fails, saying why, if it has none that
 * works; such a model still runs on token ids. */
SAKER_API saker_status saker_model_tokenizer(const saker_model *model,
                                             const saker_tokenizer **tokenizer, saker_error *error);

typedef struct saker_model_info {
    size_t size;
    const char *family;  /* the checkpoint's model_type; the strings live as long as the model */
    const char *backend; /* "cpu" or "gpu" */
    const char *isa;     /* on a GPU, the device's name */
    int32_t threads;
    int32_t layers, width, mlp_width, heads, kv_heads, head_size;
    int32_t vocabulary;     /* the length of a row of logits */
    int32_t trained_length; /* positions; 0 if the config does not say */
    uint64_t parameters;
    uint64_t weight_bytes;
    double bits_per_weight;
    bool quantized;
    uint64_t state_bytes_per_token;
    uint64_t state_bytes;          /* held by all sequences now; both count a drafter's state too */
    uint64_t drafter_weight_bytes; /* besides `weight_bytes` */
    bool has_mtp;                  /* whether or not it was asked for */
} saker_model_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_model_describe(const saker_model *model, saker_model_info *info);

/* The most bytes of state that a reply holds at `length` tokens, its prompt's included, with the
 * default `rewind_tokens`. Recurrent layers take a fixed amount, and sliding ones stop growing. */
SAKER_API uint64_t saker_model_state_needed(const saker_model *model, size_t length);

/* A file in the cache folder: SAKER_CACHE, else $XDG_CACHE_HOME/saker, else ~/.cache/saker. */
typedef struct saker_cache_entry {
    const char *path;
    const char *source;  /* absolute path of what it was made from */
    const char *variant; /* such as "4 bits" or "tokenizer" */
    uint64_t bytes;
} saker_cache_entry;

/* Calls `visit` for each entry, which is valid during that call. `visit` may delete the file. */
SAKER_API saker_status saker_cache_list(void (*visit)(void *user, const saker_cache_entry *entry),
                                        void *user, saker_error *error);

#endif
