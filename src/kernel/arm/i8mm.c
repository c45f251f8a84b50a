/* What i8mm adds to NEON: smmla does the work of two sdot. It wants the weights in another order,
 * which pays only where many tokens share an unpacked strip; the rest is left to sdot. */
#include "kernel/arm/neon.h"

#define OWN_RUN "kernel/arm/smmla_run.h"
#define DIRECT_TILE_TOKENS 0
#include "kernel/vector/matmul.h"

enum { FEWEST_TOKENS = 2 * TILE_TOKENS };

void sk_i8mm_matmul(const sk_matmul *product) {
    (void)gemm; /* comes with the tile's headers */
    sk_matmul tiles = *product, rest = *product;
    tiles.tokens =
        product->tokens < FEWEST_TOKENS ? 0 : product->tokens / TILE_TOKENS * TILE_TOKENS;
    if (tiles.tokens)
        matmul(&tiles);
    rest.tokens -= tiles.tokens;
    rest.input +=
        tiles.tokens * sk_group_count(&product->matrix->encoding, product->matrix->columns);
    rest.out += tiles.tokens * product->out_stride;
    if (rest.tokens)
        sk_kernels_neon.matmul(&rest);
}
