#include "quant/recipe.h"

#include "quant/pack.h"

/* The matrices whose rounding does the most harm for their size. `depth` is the share of the layers
 * that come before. */
static bool is_sensitive(sk_role role, double depth) {
    switch (role) {
    case SK_ROLE_VALUE:
    case SK_ROLE_ATTENTION_OUTPUT: return true;
    case SK_ROLE_GATE:
    case SK_ROLE_UP: return depth > 0.79;
    case SK_ROLE_DOWN: return depth < 0.34 || depth > 0.7;
    default: return false;
    }
}

int sk_recipe_bits(int asked, const sk_weight *weight, const sk_shape *shape) {
    if (weight->role == SK_ROLE_VECTOR || weight->role == SK_ROLE_ROUTER)
        return 0; /* a router is small, and its least error can change a choice */
    if (weight->role == SK_ROLE_EXPANSION) /* see sk_widened_type */
        return 0;
    if (weight->layer == shape->layers) /* an MTP head, which is small and is not calibrated */
        return 8;
    if (weight->role == SK_ROLE_HEAD || weight->role == SK_ROLE_EMBEDDING)
        return asked <= 4 ? asked + 2 : asked == 5 ? 6 : 8;
    if (weight->role == SK_ROLE_RATE) /* a row a head, and its errors last as long as the state */
        return 8;
    if (weight->role == SK_ROLE_INDEX) /* small, and its errors change what a row sees */
        return 8;
    return asked + (asked < 6 && is_sensitive(weight->role, (double)weight->layer / shape->layers));
}

sk_type sk_widened_type(const sk_weight *weight, int asked) {
    if (weight->role == SK_ROLE_EXPANSION && (asked || weight->foreign.tensor))
        return asked ? SK_TYPE_F16 : SK_TYPE_F32;
    bool unquantized = !asked || weight->role == SK_ROLE_ROUTER;
    return weight->foreign.read_row && unquantized ? SK_TYPE_F32 : SK_TYPE_OTHER;
}

sk_matrix sk_converted_form(int asked, const sk_weight *weight, const sk_shape *shape) {
    size_t rows = weight->matrix.rows, columns = weight->matrix.columns;
    sk_type widened = sk_widened_type(weight, asked);
    int bits = asked && weight->role != SK_ROLE_TABLE ? sk_recipe_bits(asked, weight, shape) : 0;
    if (widened != SK_TYPE_OTHER)
        return (sk_matrix){rows, columns, .type = widened};
    if (weight->foreign.read)
        return (sk_matrix){rows, columns, SK_TYPE_PACKED, weight->foreign.encoding, NULL};
    if (bits)
        return (sk_matrix){rows, columns, SK_TYPE_PACKED, sk_quantized_encoding(bits), NULL};
    return (sk_matrix){rows, columns, weight->matrix.type, weight->matrix.encoding, NULL};
}
