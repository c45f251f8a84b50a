#include "quant/recipe.h"

#include "base/number.h"
#include "quant/tune.h"
#include <stdio.h>
#include <string.h>

int sk_recipe_bits(int asked, const sk_weight *weight, const sk_shape *shape) {
    (void)shape;
    const char *plan = getenv("PLAN"); /* role:first:last:bits,... */
    for (; plan && *plan; plan = strchr(plan, ',') ? strchr(plan, ',') + 1 : NULL) {
        char role;
        int a, b, bits;
        if (sscanf(plan, "%c:%d:%d:%d", &role, &a, &b, &bits) == 4 &&
            (role == '*' || role == "ehqkvogud"[weight->role]) && weight->layer >= a &&
            weight->layer <= b)
            return bits;
    }
    return weight->role == SK_ROLE_HEAD ? SK_MAX(asked, 6) : asked;
}
