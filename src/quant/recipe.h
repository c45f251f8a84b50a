/* How many bits each matrix gets. */
#ifndef SK_QUANT_RECIPE_H
#define SK_QUANT_RECIPE_H

#include "model/network.h"

/* Part of a kept file's key: raise it with any change to the recipe, the rounding or the
 * calibration text. */
#define SK_RECIPE_VERSION 2

/* 0 for a weight that stays as it is. */
int sk_recipe_bits(int asked, const sk_weight *weight, const sk_shape *shape);

/* The float type that a weight is converted to, or SK_TYPE_OTHER if it is not. `asked` is 0 where
 * weights are to keep their values. */
sk_type sk_widened_type(const sk_weight *weight, int asked);

/* What conversion makes of a weight, without data. */
sk_matrix sk_converted_form(int asked, const sk_weight *weight, const sk_shape *shape);

#endif
