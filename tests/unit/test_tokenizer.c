/* The image, and damaged input. Parity with Hugging Face is tested in e2e/test_tokenizer.py. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "text/tokenizer/image.h"
#include "text/tokenizer/tokenizer.h"

#define TEXT(literal) ((sk_bytes){literal, sizeof(literal) - 1})

/* Uses every stage. Single quotes stand for double ones. */
static const char description[] =
    "{'added_tokens':[{'content':'<s>','special':true,'rstrip':true},"
    "{'content':'<think>','normalized':true,'lstrip':true},{'content':'ba','single_word':true}],"
    "'normalizer':{'type':'Sequence','normalizers':[{'type':'NFKC'},"
    "{'type':'Replace','pattern':{'Regex':' {2,}'},'content':' '}]},"
    "'pre_tokenizer':{'type':'Sequence','pretokenizers':[{'type':'Split','behavior':'Isolated',"
    "'pattern':{'Regex':'(?i:x|y)|[\\\\p{N}&&[^\\\\x30\\\\S]]{1,3}+|\\\\s+(?!\\\\S)'}},"
    "{'type':'Metaspace','replacement':'▁','prepend_scheme':'first'}]},"
    "'post_processor':{'type':'TemplateProcessing','single':[{'SpecialToken':{'id':'<s>'}},"
    "{'Sequence':{'id':'A'}}],'special_tokens':{'<s>':{'ids':[1]}}},"
    "'decoder':{'type':'Sequence','decoders':[{'type':'Replace','pattern':{'String':'▁'},"
    "'content':' '},{'type':'ByteFallback'},{'type':'Fuse'},"
    "{'type':'Strip','content':' ','start':1,'stop':0}]},"
    "'model':{'type':'BPE','unk_token':'<unk>','byte_fallback':true,'vocab':{'<unk>':0,'<s>':1,"
    "'▁':2,'a':3,'b':4,'ab':5,'▁ab':6,'<0xC3>':7,'<0xA9>':8,'\\u0000':9,'a\\u0000':10},"
    "'merges':['a b',['▁','ab'],['a','\\u0000']]}}";

static const char sample[] = "ab abe\xcc\x81<s>  ba <think>a\0 歪 12 xab";

typedef struct fixture {
    char json[sizeof description - 1];
    sk_buffer image;
    sk_tokenizer *tokenizer;
} fixture;

static sk_bytes bytes_of(const sk_buffer *buffer) {
    return (sk_bytes){buffer->data, buffer->size};
}

static int set_up(void **state) {
    static fixture self;
    for (size_t i = 0; i < sizeof self.json; i++)
        self.json[i] = (char)(description[i] == '\'' ? '"' : description[i]);
    assert_ok(sk_tokenizer_build((sk_bytes){self.json, sizeof self.json}, "json", &self.image,
                                 &test_error));
    assert_ok(sk_tokenizer_open(bytes_of(&self.image), "image", &self.tokenizer, &test_error));
    *state = &self;
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    sk_tokenizer_close(self->tokenizer);
    sk_buffer_free(&self->image);
    return 0;
}

/* If this fails, packed models that users keep no longer mean what they did: add a version. */
static void the_layout_of_version_1_is_fixed(void **state) {
    const fixture *self = *state;
    sk_image image;
    assert_ok(sk_image_open(bytes_of(&self->image), &image, &test_error));
    assert_int_equal(image.header.version, 1);
    assert_int_equal(sk_hash(0, self->image.data, self->image.size), 0xf07be275a4fd4db6u);
}

static void tokens_are_found_by_spelling(void **state) {
    const sk_tokenizer *tokenizer = ((fixture *)*state)->tokenizer;
    assert_int_equal(sk_tokenizer_count(tokenizer), 13);
    assert_int_equal(sk_tokenizer_find(tokenizer, TEXT("▁ab")), 6);
    assert_int_equal(sk_tokenizer_find(tokenizer, TEXT("a\0")), 10);
    assert_int_equal(sk_tokenizer_find(tokenizer, TEXT("<think>")), 11);
    assert_int_equal(sk_tokenizer_find(tokenizer, TEXT("abc")), -1);
    assert_int_equal(sk_tokenizer_find(tokenizer, TEXT("")), -1);
}

static void encoding_appends_unless_it_fails(void **state) {
    const sk_tokenizer *tokenizer = ((fixture *)*state)->tokenizer;
    sk_token_list tokens = {0};
    sk_encode_input input = {.text = TEXT("ab"), .add_special = true};
    for (int i = 0; i < 2; i++)
        assert_ok(sk_tokenizer_encode(tokenizer, &input, &tokens, &test_error));
    input.text = TEXT("ab\xff");
    assert_fails(sk_tokenizer_encode(tokenizer, &input, &tokens, &test_error), SAKER_ERROR_FORMAT,
                 "not UTF-8 at byte 2");
    const saker_token expected[] = {1, 6, 1, 6};
    assert_int_equal(tokens.count, SK_COUNT(expected));
    assert_memory_equal(tokens.items, expected, sizeof expected);
    free(tokens.items);
}

static void a_copy_of_a_detokenizer_rewinds_it(void **state) {
    const sk_tokenizer *tokenizer = ((fixture *)*state)->tokenizer;
    const saker_token start[] = {6, -1, 13, 7};
    sk_detokenizer stream = {.started = true};
    sk_buffer text = {0};
    for (size_t i = 0; i < SK_COUNT(start); i++)
        sk_detokenize(tokenizer, &stream, start[i], &text);
    assert_string_equal(text.data, " ab");
    sk_detokenizer snapshot = stream;
    sk_detokenize(tokenizer, &stream, 3, &text);
    sk_detokenize(tokenizer, &snapshot, 8, &text);
    assert_string_equal(text.data, " ab\ufffdaé");
    sk_buffer_free(&text);
}

static void other_versions_and_cut_images_are_refused(void **state) {
    const fixture *self = *state;
    sk_tokenizer *tokenizer;
    for (size_t size = 0; size < self->image.size; size++)
        assert_fails(
            sk_tokenizer_open((sk_bytes){self->image.data, size}, "cut", &tokenizer, &test_error),
            SAKER_ERROR_FORMAT, "cut: ");
    char *version = self->image.data + offsetof(sk_image_header, version);
    ++*version;
    assert_fails(sk_tokenizer_open(bytes_of(&self->image), "newer", &tokenizer, &test_error),
                 SAKER_ERROR_UNSUPPORTED, "version 2");
    --*version;
}

/* Whatever opens must yield ids inside its vocabulary and valid text. Returns whether it opened. */
static bool exercise(sk_bytes image) {
    sk_tokenizer *tokenizer;
    if (sk_tokenizer_open(image, "damaged", &tokenizer, &test_error) != SAKER_OK)
        return false;
    bool literal[sizeof sample] = {[8] = true};
    sk_encode_input input = {TEXT(sample), literal, true};
    sk_token_list tokens = {0};
    sk_tokenizer_encode(tokenizer, &input, &tokens, NULL);
    for (size_t i = 0; i < tokens.count; i++)
        assert_in_range(tokens.items[i], 0, sk_tokenizer_count(tokenizer) - 1);
    sk_detokenizer stream = {0};
    sk_buffer text = {0};
    for (saker_token token = 0; token < 16; token++)
        sk_detokenize(tokenizer, &stream, token, &text);
    sk_detokenize_finish(&stream, &text);
    assert_ok(sk_utf8_check(text.data, text.size, &test_error));
    sk_buffer_free(&text);
    free(tokens.items);
    sk_tokenizer_close(tokenizer);
    return true;
}

enum { ROUNDS = 10000 };

/* Returns a copy of the exact size, so that a sanitizer sees any read past its end. */
static char *damage(sk_bytes original, size_t reach, uint64_t seed) {
    char *copy = malloc(original.size);
    assert_non_null(copy);
    memcpy(copy, original.data, original.size);
    for (uint64_t count = 1 + seed % 3; count; count--) {
        seed = sk_mix(seed);
        char *byte = copy + (seed >> 32) % reach;
        char borrowed = original.data[(seed >> 16) % reach];
        *byte = (char)(seed & 0x100 ? borrowed : seed & 0x200 ? (char)seed : *byte ^ 1 << seed % 8);
    }
    return copy;
}

static void damaged_images_do_no_harm(void **state) {
    sk_bytes image = bytes_of(&((fixture *)*state)->image);
    size_t tables_size = image.size - ((const sk_image_header *)image.data)->pipeline_size;
    int opened = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        char *copy = damage(image, seed % 2 ? tables_size : image.size, seed);
        opened += exercise((sk_bytes){copy, image.size});
        free(copy);
    }
    assert_in_range(opened, ROUNDS / 20, ROUNDS - 1);
}

static void damaged_json_does_no_harm(void **state) {
    const fixture *self = *state;
    sk_bytes json = {self->json, sizeof self->json};
    int built = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        char *copy = damage(json, json.size, seed);
        sk_buffer image = {0};
        if (sk_tokenizer_build((sk_bytes){copy, json.size}, "a.json", &image, &test_error)) {
            assert_memory_equal(test_error.message, "a.json: ", 8);
        } else {
            assert_true(exercise(bytes_of(&image)));
            built++;
        }
        sk_buffer_free(&image);
        free(copy);
    }
    assert_in_range(built, ROUNDS / 50, ROUNDS - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_layout_of_version_1_is_fixed),
        cmocka_unit_test(tokens_are_found_by_spelling),
        cmocka_unit_test(encoding_appends_unless_it_fails),
        cmocka_unit_test(a_copy_of_a_detokenizer_rewinds_it),
        cmocka_unit_test(other_versions_and_cut_images_are_refused),
        cmocka_unit_test(damaged_images_do_no_harm),
        cmocka_unit_test(damaged_json_does_no_harm),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
