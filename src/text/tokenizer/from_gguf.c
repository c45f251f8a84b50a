/* Reads the tokenizer in a GGUF file's metadata into the source of an image. The file only names
 * its pipeline, so those of the models' own tokenizer.json files are written out here. */
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/half.h"
#include "base/number.h"
#include "base/utf8.h"
#include "format/gguf/header.h"
#include "text/tokenizer/sources.h"
#include "text/tokenizer/text_span.h"

#define KEY(name) "tokenizer.ggml." name
#define ADVICE "; give the model's tokenizer.json with --tokenizer"

#define WORDS_AND_DIGITS(digits)                                                                   \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}" digits                     \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define MARKED_WORDS                                                                               \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?[\\p{L}\\p{M}]+|\\p{N}"                    \
    "| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define WORD_START "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define SMALL_LETTER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define WORDS_BY_CASE                                                                              \
    WORD_START "*" SMALL_LETTER "+|" WORD_START "+" SMALL_LETTER                                   \
               "*|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

enum { MAX_SPLITS = 2, MAX_PIECE_SIZE = 1024 };

typedef struct byte_level_kind {
    const char *names[5];
    const char *splits[MAX_SPLITS];
    bool splits_as_gpt2; /* after those */
    bool composes, ignores_merges, adds_bos;
} byte_level_kind;

static const byte_level_kind kinds[] = {
    {{"gpt-2"}, .splits_as_gpt2 = true},
    {{"smollm", "starcoder", "refact"}, {"\\p{N}"}, .splits_as_gpt2 = true},
    {{"llama-bpe", "llama3", "llama-v3"},
     {WORDS_AND_DIGITS("{1,3}")},
     .ignores_merges = true,
     .adds_bos = true},
    {{"smaug-bpe", "dbrx"}, .splits = {WORDS_AND_DIGITS("{1,3}")}},
    {{"qwen2", "deepseek-r1-qwen"}, {WORDS_AND_DIGITS("")}, .composes = true},
    {{"qwen35"}, {MARKED_WORDS}, .composes = true},
    {{"minicpm5"}, {"\\p{N}{1,3}", WORDS_AND_DIGITS("+")}, .ignores_merges = true},
    {{"tekken"}, {WORDS_BY_CASE}, .ignores_merges = true, .adds_bos = true},
};

typedef struct reader {
    sk_gguf_header header;
    sk_image_source source;
    sk_merge_source *merges; /* from malloc; the source borrows them */
    size_t merge_capacity;
    sk_buffer pipeline;
    sk_arena arena;
    saker_error *error;
} reader;

static uint8_t flags_of(uint64_t type, sk_bytes spelling) {
    bool is_special = type == SK_GGUF_TOKEN_CONTROL || type == SK_GGUF_TOKEN_UNKNOWN;
    if (type == SK_GGUF_TOKEN_UNUSED || !spelling.size)
        return 0;
    if (is_special || type == SK_GGUF_TOKEN_USER_DEFINED)
        return SK_TOKEN_IN_MODEL | SK_TOKEN_ADDED | (is_special ? SK_TOKEN_SPECIAL : 0);
    return SK_TOKEN_IN_MODEL;
}

/* Unused tokens at the end only pad the vocabulary to the size of the embedding. */
static saker_status read_vocabulary(reader *self) {
    sk_gguf_list spellings, types;
    SK_TRY(sk_gguf_find_tokens(&self->header, &spellings, &types, self->error));
    sk_token_source *tokens = sk_arena_alloc(&self->arena, spellings.count + 1, sizeof *tokens);
    if (!tokens)
        return sk_fail_memory(self->error);
    self->source.vocabulary = tokens;
    for (size_t id = 0; id < spellings.count; id++) {
        sk_bytes spelling = sk_gguf_take_string(&spellings.items);
        SK_TRY(sk_error_context(sk_utf8_check(spelling.data, spelling.size, self->error),
                                self->error, "token %zu", id));
        tokens[id].spelling = spelling;
        tokens[id].flags = flags_of(sk_gguf_take_number(&types.items, 4), spelling);
        if (tokens[id].flags)
            self->source.vocabulary_count = id + 1;
    }
    return SAKER_OK;
}

static saker_status add_merge(reader *self, sk_merge_source merge) {
    if (!SK_RESERVE(self->merges, self->merge_capacity, self->source.merge_count + 1))
        return sk_fail_memory(self->error);
    self->merges[self->source.merge_count++] = merge;
    self->source.merges = self->merges;
    return SAKER_OK;
}

static saker_status read_listed_merges(reader *self) {
    sk_gguf_list lines;
    SK_TRY(sk_gguf_find_list(&self->header, KEY("merges"), SK_GGUF_STRING, &lines, self->error));
    if (!sk_json_get(self->header.values, KEY("merges")))
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "\"" KEY("merges") "\" is missing");
    for (size_t i = 0; i < lines.count; i++) {
        sk_merge_source merge;
        if (!sk_merge_from_line(sk_gguf_take_string(&lines.items), &merge))
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "merge %zu is not two tokens", i);
        SK_TRY(add_merge(self, merge));
    }
    return SAKER_OK;
}

typedef struct piece {
    float score;
    sk_bytes spelling;
} piece;

static int best_first(const void *first, const void *second) {
    const piece *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->spelling.data > b->spelling.data) - (a->spelling.data < b->spelling.data);
}

/* Lists the ordinary tokens, in the order in which SentencePiece prefers to make them. */
static saker_status rank_pieces(reader *self, piece **pieces, size_t *count) {
    sk_gguf_list scores;
    SK_TRY(sk_gguf_find_list(&self->header, KEY("scores"), SK_GGUF_F32, &scores, self->error));
    *pieces = sk_arena_alloc(&self->arena, self->source.vocabulary_count + 1, sizeof **pieces);
    if (!*pieces)
        return sk_fail_memory(self->error);
    for (size_t id = 0; id < self->source.vocabulary_count; id++) {
        const sk_token_source *token = &self->source.vocabulary[id];
        float score = sk_float_from_bits((uint32_t)sk_gguf_take_number(&scores.items, 4));
        if (id >= scores.count || isnan(score))
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "token %zu has no score", id);
        if (token->spelling.size > MAX_PIECE_SIZE)
            return sk_fail(self->error, SAKER_ERROR_LIMIT,
                           "token %zu is over the limit of %d bytes", id, MAX_PIECE_SIZE);
        if (token->flags == SK_TOKEN_IN_MODEL)
            (*pieces)[(*count)++] = (piece){score, token->spelling};
    }
    qsort(*pieces, *count, sizeof **pieces, best_first);
    return SAKER_OK;
}

/* SentencePiece joins any two neighbours that spell a token, the best score first. So every way
 * to cut a token into two is a merge. An image without merges serves to look the halves up. */
static saker_status derive_merges(reader *self, sk_buffer *scratch) {
    piece *pieces;
    size_t count = 0;
    sk_image index;
    SK_TRY(rank_pieces(self, &pieces, &count));
    SK_TRY(sk_image_write(&self->source, scratch, self->error));
    SK_TRY(sk_image_open((sk_bytes){scratch->data, scratch->size}, &index, self->error));
    float last_score = NAN;
    for (size_t i = 0; i < count; i++) {
        sk_bytes whole = pieces[i].spelling;
        for (size_t cut = 1; cut < whole.size; cut++) {
            sk_merge_source merge = {.left = {whole.data, cut},
                                     .right = {whole.data + cut, whole.size - cut},
                                     .ties_with_previous = pieces[i].score == last_score};
            if (sk_image_find(&index, merge.left, SK_TOKEN_IN_MODEL) < 0 ||
                sk_image_find(&index, merge.right, SK_TOKEN_IN_MODEL) < 0)
                continue;
            SK_TRY(add_merge(self, merge));
            last_score = pieces[i].score;
        }
    }
    return SAKER_OK;
}

static void write_quoted(sk_buffer *json, sk_bytes text) {
    json_object *string = json_object_new_string_len(text.data, (int)text.size);
    const char *quoted = string ? json_object_to_json_string(string) : NULL;
    json->failed |= !quoted;
    if (quoted)
        sk_buffer_append_text(json, quoted);
    json_object_put(string);
}

/* Gives -1 if the file names no such token. */
static saker_status read_id(const reader *self, const char *key, int64_t *id) {
    *id = -1;
    SK_TRY(sk_json_int(self->header.values, key, -1, UINT32_MAX, id, self->error));
    if (*id >= (int64_t)self->source.vocabulary_count)
        *id = -1;
    return SAKER_OK;
}

/* Writes the token as a list of one id, or of none if it is not to be added. */
static saker_status write_added_id(reader *self, const char *flag_key, bool is_added,
                                   const char *id_key) {
    int64_t id;
    SK_TRY(sk_json_bool(self->header.values, flag_key, &is_added, self->error));
    SK_TRY(read_id(self, id_key, &id));
    if (is_added && id < 0)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "\"%s\" must name a token", id_key);
    if (is_added)
        sk_buffer_printf(&self->pipeline, "%d", (int)id);
    return SAKER_OK;
}

/* Ends the pipeline. */
static saker_status write_postprocessor(reader *self, bool adds_bos) {
    sk_buffer *json = &self->pipeline;
    sk_buffer_append_text(json, "\"post_processor\":{\"type\":\"TemplateProcessing\",\"single\":["
                                "{\"SpecialToken\":{\"id\":\"bos\"}},{\"Sequence\":{\"id\":\"A\"}},"
                                "{\"SpecialToken\":{\"id\":\"eos\"}}],"
                                "\"special_tokens\":{\"bos\":{\"ids\":[");
    SK_TRY(write_added_id(self, KEY("add_bos_token"), adds_bos, KEY("bos_token_id")));
    sk_buffer_append_text(json, "]},\"eos\":{\"ids\":[");
    SK_TRY(write_added_id(self, KEY("add_eos_token"), false, KEY("eos_token_id")));
    sk_buffer_append_text(json, "]}}}}");
    self->source.pipeline = (sk_bytes){json->data, json->size};
    return sk_buffer_status(json, self->error);
}

static saker_status find_kind(const reader *self, const byte_level_kind **kind) {
    const char *name = "default";
    SK_TRY(sk_json_string(self->header.values, KEY("pre"), &name, self->error));
    for (*kind = kinds; *kind < kinds + SK_COUNT(kinds); ++*kind)
        for (const char *const *known = (*kind)->names; *known; known++)
            if (strcmp(*known, name) == 0)
                return SAKER_OK;
    return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                   "the pre-tokenizer \"%.60s\" is not supported" ADVICE, name);
}

static saker_status read_byte_level(reader *self) {
    const byte_level_kind *kind;
    SK_TRY(find_kind(self, &kind));
    sk_buffer *json = &self->pipeline;
    sk_buffer_printf(json,
                     "{\"model\":{\"ignore_merges\":%s},\"normalizer\":%s,"
                     "\"decoder\":{\"type\":\"ByteLevel\"},"
                     "\"pre_tokenizer\":{\"type\":\"Sequence\",\"pretokenizers\":[",
                     kind->ignores_merges ? "true" : "false",
                     kind->composes ? "{\"type\":\"NFC\"}" : "null");
    for (size_t i = 0; i < MAX_SPLITS && kind->splits[i]; i++) {
        sk_buffer_append_text(json, "{\"type\":\"Split\",\"pattern\":{\"Regex\":");
        write_quoted(json, (sk_bytes){kind->splits[i], strlen(kind->splits[i])});
        sk_buffer_append_text(json, "}},");
    }
    sk_buffer_printf(json,
                     "{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"use_regex\":%s}]},",
                     kind->splits_as_gpt2 ? "true" : "false");
    SK_TRY(write_postprocessor(self, kind->adds_bos));
    return read_listed_merges(self);
}

static saker_status read_sentencepiece(reader *self, sk_buffer *scratch) {
    bool adds_space = true;
    int64_t unknown;
    SK_TRY(sk_json_bool(self->header.values, KEY("add_space_prefix"), &adds_space, self->error));
    SK_TRY(read_id(self, KEY("unknown_token_id"), &unknown));
    sk_buffer *json = &self->pipeline;
    sk_buffer_append_text(json, "{\"model\":{\"byte_fallback\":true,\"fuse_unk\":true,"
                                "\"unk_token\":");
    write_quoted(json, unknown < 0 ? (sk_bytes){"<unk>", strlen("<unk>")}
                                   : self->source.vocabulary[unknown].spelling);
    sk_buffer_printf(json,
                     "},\"normalizer\":{\"type\":\"Sequence\",\"normalizers\":[%s"
                     "{\"type\":\"Replace\",\"pattern\":{\"String\":\" \"},\"content\":\"▁\"}]},"
                     "\"decoder\":{\"type\":\"Sequence\",\"decoders\":["
                     "{\"type\":\"Replace\",\"pattern\":{\"String\":\"▁\"},\"content\":\" \"},"
                     "{\"type\":\"ByteFallback\"},{\"type\":\"Fuse\"},"
                     "{\"type\":\"Strip\",\"content\":\" \",\"start\":%d}]},",
                     adds_space ? "{\"type\":\"Prepend\",\"prepend\":\"▁\"}," : "", adds_space);
    SK_TRY(write_postprocessor(self, true));
    return derive_merges(self, scratch);
}

static saker_status write_image(reader *self, sk_bytes file, sk_buffer *image) {
    const char *model = "";
    SK_TRY(sk_gguf_read_header(file, &self->header, self->error));
    SK_TRY(sk_json_string(self->header.values, KEY("model"), &model, self->error));
    bool is_byte_level = strcmp(model, "gpt2") == 0;
    if (!is_byte_level && strcmp(model, "llama") != 0)
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                       "the tokenizer model \"%.60s\" is not supported" ADVICE, model);
    SK_TRY(read_vocabulary(self));
    SK_TRY(is_byte_level ? read_byte_level(self) : read_sentencepiece(self, image));
    return sk_image_write(&self->source, image, self->error);
}

saker_status sk_image_from_gguf(sk_bytes file, const char *name, sk_buffer *image,
                                saker_error *error) {
    reader self = {.error = error};
    saker_status status = write_image(&self, file, image);
    json_object_put(self.header.values);
    free(self.merges);
    sk_buffer_free(&self.pipeline);
    sk_arena_free(&self.arena);
    return sk_error_context(status, error, "%s", name);
}
