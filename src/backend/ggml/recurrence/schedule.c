/* From a step's route to waves, and to the lists of rows that a graph reads and writes. */
#include "backend/ggml/recurrence/internal.h"

/* Bounds the memory that a wave's states take. */
enum { MOST_WAVE_LEGS = 32 };

typedef struct node_place {
    int32_t table_row;
    int32_t leg; /* that ends with it, counted from 1; or 0 */
} node_place;

typedef struct leg_place {
    int32_t wave;
    size_t lane;
    int32_t start; /* see sk_wave */
} leg_place;

typedef struct planner {
    sk_gpu *gpu;
    const sk_gpu_pieces *pool;
    const sk_route *route;
    sk_schedule *schedule;
    node_place *nodes; /* [the route's] */
    leg_place *legs;   /* [the route's] */
} planner;

/* Is filled in twice: first only to be counted. */
typedef struct move_list {
    size_t count;
    int32_t *from;
    int64_t *to;
} move_list;

static void add_move(move_list *list, size_t from, size_t to) {
    if (list->from && list->to) {
        list->from[list->count] = (int32_t)from;
        list->to[list->count] = (int64_t)to;
    }
    list->count++;
}

typedef void list_fn(const planner *self, size_t which, move_list *list);

static sk_row_moves make_moves(const planner *self, list_fn *list_them, size_t which) {
    sk_row_moves moves = {0};
    move_list counted = {0}, list = {0};
    list_them(self, which, &counted);
    if (!counted.count)
        return moves;
    list.from = sk_gpu_input(self->gpu, GGML_TYPE_I32, counted.count, 1, &moves.from);
    list.to = sk_gpu_input(self->gpu, GGML_TYPE_I64, counted.count, 1, &moves.to);
    list_them(self, which, &list);
    return moves;
}

static size_t cell_of(const sk_piece *piece) {
    return piece ? (size_t)((const sk_gpu_piece *)piece)->cell : 0;
}

static size_t input_row(const planner *self, sk_piece_kind kind, const sk_piece *piece,
                        size_t lane) {
    return cell_of(piece) * self->pool->cells[kind].sides[SK_INPUT_PLANE].rows + lane;
}

static bool is_read_from(const sk_node *node, sk_piece_kind kind) {
    return node->row == SK_NO_ROW && (node->piece ? node->piece->kind : SK_SNAPSHOT) == kind;
}

/* As many logged rows are read as decoding ever needs, so that its steps have one shape. */
static void list_reads(const planner *self) {
    const sk_route *route = self->route;
    size_t table_rows = self->gpu->batch->count;
    for (size_t i = 0; i < route->node_count; i++)
        self->nodes[i].table_row = route->nodes[i].row;
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
        size_t count = 0;
        for (size_t i = 0; i < route->node_count; i++)
            count += is_read_from(&route->nodes[i], kind);
        if (kind == SK_LOG)
            count = SK_MAX(count, route->timeline_count * SK_STRETCH_TOKENS);
        int32_t *rows =
            sk_gpu_input(self->gpu, GGML_TYPE_I32, count, 1, &self->schedule->reads[kind]);
        for (size_t i = 0, done = 0; rows && i < route->node_count; i++) {
            const sk_node *node = &route->nodes[i];
            if (!is_read_from(node, kind))
                continue;
            self->nodes[i].table_row = (int32_t)(table_rows + done);
            rows[done++] = (int32_t)input_row(self, kind, node->piece, node->lane);
        }
        table_rows += count;
    }
}

static void list_writes(const planner *self, size_t kind, move_list *list) {
    const sk_node *nodes = self->route->nodes;
    for (size_t i = 0; i < self->route->node_count; i++) {
        const sk_node *node = &nodes[i];
        if (kind == SK_LOG && node->row != SK_NO_ROW && node->piece)
            add_move(list, (size_t)node->row, input_row(self, SK_LOG, node->piece, node->lane));
        size_t lanes = kind == SK_SNAPSHOT && node->snapshot ? self->pool->shape.taps - 1 : 0;
        for (int32_t earlier = (int32_t)i; lanes--; earlier = nodes[earlier].parent)
            add_move(list, (size_t)self->nodes[earlier].table_row,
                     input_row(self, SK_SNAPSHOT, node->snapshot, lanes));
    }
}

static void list_snapshots(const planner *self, size_t wave, move_list *list) {
    for (size_t i = 0; i < self->route->leg_count; i++) {
        const sk_piece *snapshot = self->route->legs[i].to.snapshot;
        if (snapshot && (size_t)self->legs[i].wave == wave)
            add_move(list, self->legs[i].lane, cell_of(snapshot));
    }
}

/* Legs share a wave only if that less than doubles them, or if they are short. */
static sk_wave *find_wave(sk_schedule *schedule, int32_t source, size_t length) {
    size_t length_class = SK_STRETCH_TOKENS;
    while (length_class < length)
        length_class *= 2;
    for (size_t i = schedule->wave_count; i-- && (int32_t)i > source;) {
        sk_wave *wave = &schedule->waves[i];
        if (wave->source == source && wave->length_class == length_class &&
            wave->legs < MOST_WAVE_LEGS)
            return wave;
    }
    schedule->waves[schedule->wave_count] = (sk_wave){source, .length_class = length_class};
    return &schedule->waves[schedule->wave_count++];
}

static void assign_leg(const planner *self, size_t index) {
    const sk_leg *leg = &self->route->legs[index];
    int32_t before = leg->last_node;
    for (int32_t i = 0; i < leg->count; i++)
        before = self->route->nodes[before].parent;
    int32_t parent = self->nodes[before].leg - 1;
    size_t start = parent < 0 ? cell_of(leg->from.snapshot) : self->legs[parent].lane;
    size_t length = SK_ROUND_UP((size_t)leg->count, SK_STRETCH_TOKENS);
    sk_wave *wave =
        find_wave(self->schedule, parent < 0 ? SK_NO_WAVE : self->legs[parent].wave, length);
    wave->length = SK_MAX(wave->length, length);
    self->legs[index] =
        (leg_place){(int32_t)(wave - self->schedule->waves), wave->legs++, (int32_t)start};
    self->nodes[leg->last_node].leg = (int32_t)index + 1;
}

static void finish_wave(const planner *self, size_t index) {
    sk_wave *wave = &self->schedule->waves[index];
    wave->first_token = self->schedule->tokens;
    self->schedule->tokens += wave->legs * wave->length;
    int32_t *starts = sk_gpu_input(self->gpu, GGML_TYPE_I32, wave->legs, 1, &wave->starts);
    for (size_t i = 0; starts && i < self->route->leg_count; i++)
        if ((size_t)self->legs[i].wave == index)
            starts[self->legs[i].lane] = self->legs[i].start;
    wave->snapshots = make_moves(self, list_snapshots, index);
}

/* Tokens that fill a leg up read what its last does, so nothing of another sequence reaches it. */
static void list_tokens(const planner *self) {
    sk_gpu *gpu = self->gpu;
    sk_schedule *schedule = self->schedule;
    const sk_node *nodes = self->route->nodes;
    size_t tokens = schedule->tokens, tap_count = self->pool->shape.taps;
    int32_t *taps = sk_gpu_input(gpu, GGML_TYPE_I32, tokens * tap_count, 1, &schedule->taps);
    float *is_real = sk_gpu_input(gpu, GGML_TYPE_F32, 1, tokens, &schedule->is_real);
    int32_t *rows = sk_gpu_input(gpu, GGML_TYPE_I32, gpu->batch->count, 1, &schedule->row_tokens);
    for (size_t i = 0; taps && is_real && rows && i < self->route->leg_count; i++) {
        const sk_leg *leg = &self->route->legs[i];
        const sk_wave *wave = &schedule->waves[self->legs[i].wave];
        size_t first = wave->first_token + self->legs[i].lane * wave->length;
        int32_t node = leg->last_node;
        for (size_t token = first + wave->length; token-- > first;) {
            int32_t earlier = node;
            for (size_t tap = tap_count; tap--; earlier = nodes[earlier].parent)
                taps[tap * tokens + token] = self->nodes[earlier].table_row;
            if (token >= first + (size_t)leg->count)
                continue;
            is_real[token] = 1;
            if (nodes[node].row != SK_NO_ROW)
                rows[nodes[node].row] = (int32_t)token;
            node = nodes[node].parent;
        }
    }
}

static void fill_schedule(sk_gpu *gpu, sk_gpu_pieces *pool) {
    const sk_route *route = &pool->route;
    sk_schedule *schedule = &pool->schedule;
    planner self = {gpu, pool, route, .schedule = schedule};
    self.nodes = sk_gpu_stage(gpu, route->node_count, sizeof *self.nodes);
    self.legs = sk_gpu_stage(gpu, route->leg_count, sizeof *self.legs);
    schedule->waves = sk_gpu_stage(gpu, route->leg_count, sizeof *schedule->waves);
    if (!self.nodes || !self.legs || !schedule->waves)
        return;
    list_reads(&self);
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        schedule->writes[kind] = make_moves(&self, list_writes, kind);
    for (size_t i = 0; i < route->leg_count; i++)
        assign_leg(&self, i);
    for (size_t i = 0; i < schedule->wave_count && sk_gpu_ok(gpu); i++)
        finish_wave(&self, i);
    if (sk_gpu_ok(gpu))
        list_tokens(&self);
}

bool sk_gpu_schedule(sk_gpu *gpu, sk_gpu_pieces *pool, size_t state) {
    if (!sk_gpu_ok(gpu) || pool->schedule.stamp == gpu->stamp)
        return sk_gpu_ok(gpu);
    pool->schedule = (sk_schedule){.stamp = gpu->stamp};
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        sk_cells_reserve(&pool->cells[kind], 1, sk_gpu_error(gpu));
    sk_route_request request = {gpu->batch, state, pool->shape.taps, INT32_MAX};
    if (sk_plan_route(&pool->route, &request, sk_gpu_error(gpu)) == SAKER_OK)
        fill_schedule(gpu, pool);
    return sk_gpu_ok(gpu);
}
