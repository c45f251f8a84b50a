#include "engine/decide/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "engine/decide/wording.h"
#include "engine/model.h"
#include "text/text.h"

/* A further step costs about as much as this many rows, for it repeats the field's name too. */
enum { EAGER_ROWS = 8 };

typedef struct leaf {
    saker_token_span path; /* from where the stem and all paths are still alike */
    size_t choice;
} leaf;

typedef struct builder {
    sk_tree *tree;
    const saker_schema *schema;
    const saker_tokenizer *tokenizer;
    int32_t vocabulary;
    saker_error *error;

    sk_rendered text;   /* a short conversation up to the reply's start, then one member */
    size_t stem_size;   /* the bytes of that conversation */
    sk_token_list stem; /* and its tokens */
    sk_token_list tokens;
    leaf *leaves;        /* [choice_count] */
    sk_branch *branches; /* [choice_count], more than a tree can have */
    const leaf **ranges; /* [2 * choice_count]: each branch's first leaf, and the end of them */
} builder;

size_t sk_shared_tokens(saker_token_span left, saker_token_span right) {
    size_t count = 0;
    while (count < left.count && count < right.count && left.tokens[count] == right.tokens[count])
        count++;
    return count;
}

static int compare_paths(saker_token_span left, saker_token_span right) {
    size_t shared = sk_shared_tokens(left, right);
    if (shared == left.count || shared == right.count)
        return (left.count > shared) - (right.count > shared);
    return left.tokens[shared] < right.tokens[shared] ? -1 : 1;
}

static int compare_leaves(const void *left, const void *right) {
    return compare_paths(((const leaf *)left)->path, ((const leaf *)right)->path);
}

static int compare_branches(const void *left, const void *right) {
    const sk_branch *a = *(const sk_branch *const *)left, *b = *(const sk_branch *const *)right;
    int order = compare_paths(a->path, b->path);
    return order ? order : (a > b) - (a < b);
}

static saker_token_span after(saker_token_span span, size_t count) {
    return (saker_token_span){span.tokens + count, span.count - count};
}

/* Whatever was added to the stem is literal. */
static saker_status encode(builder *self, sk_token_list *tokens) {
    size_t added = self->text.text.size - self->text.literal.size;
    void *flags = sk_buffer_extend(&self->text.literal, added);
    if (!flags || self->text.text.failed)
        return sk_fail_memory(self->error);
    memset(flags, true, added);
    sk_encode_input input = {.text = {self->text.text.data, self->text.text.size},
                             .literal = (const bool *)self->text.literal.data};
    tokens->count = 0;
    return sk_tokenizer_encode(sk_text_tokenizer(self->tokenizer), &input, tokens, self->error);
}

/* Tokenizes a member in context. Of the stem it keeps only the last `kept` tokens. */
static saker_status make_leaf(builder *self, const sk_field *field, size_t choice, size_t kept) {
    sk_buffer_truncate(&self->text.text, self->stem_size);
    sk_buffer_truncate(&self->text.literal, self->stem_size);
    sk_write_member(&self->text.text, self->schema, field, choice);
    SK_TRY(encode(self, &self->tokens));
    saker_token_span path = {self->tokens.items, self->tokens.count};
    size_t shared = sk_shared_tokens(path, (saker_token_span){self->stem.items, self->stem.count});
    if (self->stem.count - shared >= kept)
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                       "the tokenizer merges the reply too far into the chat template");
    self->tree->dropped = SK_MAX(self->tree->dropped, self->stem.count - shared);
    path = after(path, self->stem.count - kept);
    saker_token *tokens = sk_arena_alloc(&self->tree->arena, path.count, sizeof *tokens);
    if (!tokens)
        return sk_fail_memory(self->error);
    for (size_t i = 0; i < path.count; i++)
        if ((tokens[i] = path.tokens[i]) >= self->vocabulary)
            return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                           "its token %d is outside the model's vocabulary of %d", tokens[i],
                           self->vocabulary);
    size_t index = field->first_choice + choice;
    self->leaves[index] = (leaf){{tokens, path.count}, index};
    return SAKER_OK;
}

/* Sorts a field's leaves, and checks that every two of them part. */
static saker_status sort_leaves(const builder *self, const sk_field *field) {
    leaf *leaves = self->leaves + field->first_choice;
    qsort(leaves, field->shown.choice_count, sizeof *leaves, compare_leaves);
    for (size_t i = 1; i < field->shown.choice_count; i++)
        if (sk_shared_tokens(leaves[i - 1].path, leaves[i].path) == leaves[i - 1].path.count)
            return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                           "the tokenizer cannot tell the choices \"%.60s\" and \"%.60s\" apart",
                           field->shown.choices[leaves[i - 1].choice - field->first_choice],
                           field->shown.choices[leaves[i].choice - field->first_choice]);
    return SAKER_OK;
}

static saker_status make_leaves(builder *self, const sk_field *field, size_t kept) {
    for (size_t i = 0; i < field->shown.choice_count; i++)
        SK_TRY(make_leaf(self, field, i, kept));
    return sort_leaves(self, field);
}

/* Adds the branch at which two or more sorted leaves first part, without its candidates. */
static sk_branch *add_branch(builder *self, size_t field, const leaf *first, const leaf *end) {
    size_t index = self->tree->branch_count++;
    self->ranges[2 * index] = first;
    self->ranges[2 * index + 1] = end;
    self->branches[index] = (sk_branch){
        .path = {first->path.tokens, sk_shared_tokens(first->path, end[-1].path)}, .field = field};
    return &self->branches[index];
}

/* The end of the leaves that have the first one's token at `depth`. */
static const leaf *end_of_group(const leaf *first, const leaf *end, size_t depth) {
    const leaf *next = first + 1;
    while (next < end && next->path.tokens[depth] == first->path.tokens[depth])
        next++;
    return next;
}

/* Gives a branch its candidates. Adds to `*rows` those that lead on to the next branches. */
static saker_status split_branch(builder *self, size_t index, size_t *rows) {
    sk_branch *branch = &self->branches[index];
    const leaf *first = self->ranges[2 * index], *end = self->ranges[2 * index + 1];
    size_t depth = branch->path.count;
    for (const leaf *group = first; group < end; group = end_of_group(group, end, depth))
        branch->count++;
    saker_token *candidates = sk_arena_alloc(&self->tree->arena, branch->count, sizeof *candidates);
    sk_outcome *outcomes = sk_arena_alloc(&self->tree->arena, branch->count, sizeof *outcomes);
    if (!candidates || !outcomes)
        return sk_fail_memory(self->error);
    for (size_t i = 0; i < branch->count; i++) {
        const leaf *next = end_of_group(first, end, depth);
        candidates[i] = first->path.tokens[depth];
        outcomes[i].choice = first->choice;
        if (next - first > 1) {
            outcomes[i].branch = add_branch(self, branch->field, first, next);
            *rows += outcomes[i].branch->path.count - depth;
        }
        first = next;
    }
    branch->candidates = candidates;
    branch->outcomes = outcomes;
    branch->first_candidate = self->tree->candidate_count;
    self->tree->candidate_count += branch->count;
    return SAKER_OK;
}

static saker_status branch_field(builder *self, size_t index) {
    const sk_field *field = &self->schema->fields[index];
    size_t choices = field->shown.choice_count, start = self->tree->branch_count, rows = 0;
    if (choices == 1)
        return SAKER_OK;
    const leaf *leaves = self->leaves + field->first_choice;
    add_branch(self, index, leaves, leaves + choices)->is_first = true;
    for (size_t i = start; i < self->tree->branch_count; i++)
        SK_TRY(split_branch(self, i, &rows));
    for (size_t i = start; i < self->tree->branch_count; i++)
        self->branches[i].is_eager = i == start || choices <= SK_TOP_CHOICES || rows <= EAGER_ROWS;
    return SAKER_OK;
}

/* Orders the branches, and moves what all their paths start with into the trunk. Those paths start
 * with the stem's last `kept` tokens or with what these merged into. */
static saker_status finish(builder *self, size_t kept) {
    sk_tree *tree = self->tree;
    size_t count = tree->branch_count;
    if (!count) {
        tree->dropped = 0;
        return SAKER_OK;
    }
    const sk_branch **order = sk_arena_alloc(&tree->arena, count, sizeof *order);
    if (!order)
        return sk_fail_memory(self->error);
    for (size_t i = 0; i < count; i++)
        order[i] = &self->branches[i];
    qsort(order, count, sizeof *order, compare_branches);

    /* Only the first path can be shared whole, and its last token must remain a row. */
    saker_token_span first = order[0]->path;
    size_t shared = sk_shared_tokens(first, order[count - 1]->path);
    shared -= shared == first.count;
    size_t unchanged = SK_MIN(kept - tree->dropped, shared);
    tree->dropped = kept - unchanged;
    tree->trunk = (saker_token_span){first.tokens + unchanged, shared - unchanged};
    for (size_t i = 0; i < count; i++) {
        sk_branch *branch = &self->branches[order[i] - self->branches];
        branch->index = i;
        branch->path = after(branch->path, shared);
        tree->depth = SK_MAX(tree->depth, branch->path.count);
    }
    tree->branches = order;
    return SAKER_OK;
}

static saker_status build(builder *self) {
    /* A member merges with few of the tokens before it, as a rule with the brace alone. */
    enum { KEPT_TOKENS = 4 };
    sk_wording wording = {.reply = SK_REPLY_START};
    SK_TRY(sk_wording_render(self->tokenizer, &wording, (saker_text){"a", 1}, &self->text,
                             self->error));
    self->stem_size = self->text.text.size;
    SK_TRY(encode(self, &self->stem));
    size_t kept = SK_MIN(self->stem.count, (size_t)KEPT_TOKENS);
    for (size_t i = 0; i < self->schema->field_count; i++) {
        const sk_field *field = &self->schema->fields[i];
        SK_TRY(sk_error_context(make_leaves(self, field, kept), self->error, "field \"%.60s\"",
                                field->shown.name));
        SK_TRY(branch_field(self, i));
    }
    return finish(self, kept);
}

saker_status sk_tree_build(sk_tree *tree, const saker_model *model, const saker_schema *schema,
                           saker_error *error) {
    builder self = {.tree = tree,
                    .schema = schema,
                    .vocabulary = model->network.shape.vocabulary,
                    .error = error};
    SK_TRY(saker_model_tokenizer(model, &self.tokenizer, error));
    self.leaves = calloc(schema->choice_count, sizeof *self.leaves);
    self.ranges = calloc(2 * schema->choice_count, sizeof *self.ranges);
    self.branches = sk_arena_alloc(&tree->arena, schema->choice_count, sizeof *self.branches);
    saker_status status =
        self.leaves && self.ranges && self.branches ? build(&self) : sk_fail_memory(error);
    sk_buffer_free(&self.text.text);
    sk_buffer_free(&self.text.literal);
    free(self.stem.items);
    free(self.tokens.items);
    free(self.leaves);
    free(self.ranges);
    return status;
}

void sk_tree_free(sk_tree *tree) {
    sk_arena_free(&tree->arena);
    *tree = (sk_tree){0};
}
