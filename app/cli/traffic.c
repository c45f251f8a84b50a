#include "cli/traffic.h"

#include "cli/output.h"

saker_memory_info cli_memory_now(const saker_model *model) {
    saker_memory_info memory = {.size = sizeof memory};
    saker_model_describe_memory(model, &memory);
    return memory;
}

static void subtract(saker_expert_traffic *traffic, const saker_expert_traffic *before) {
    traffic->steps -= before->steps;
    traffic->tokens -= before->tokens;
    traffic->hits -= before->hits;
    traffic->misses -= before->misses;
    traffic->read_bytes -= before->read_bytes;
    traffic->stall_seconds -= before->stall_seconds;
}

saker_memory_info cli_memory_since(const saker_model *model, const saker_memory_info *before) {
    saker_memory_info memory = cli_memory_now(model);
    subtract(&memory.prefill, &before->prefill);
    subtract(&memory.decode, &before->decode);
    return memory;
}

static double hit_rate(const saker_expert_traffic *traffic) {
    return (double)traffic->hits / (double)(traffic->hits + traffic->misses);
}

static void add_phase(cli_object *experts, const char *name, const saker_expert_traffic *traffic) {
    cli_object phase = {0};
    cli_add_count(&phase, "steps", traffic->steps);
    cli_add_count(&phase, "tokens", traffic->tokens);
    cli_add_count(&phase, "hits", traffic->hits);
    cli_add_count(&phase, "misses", traffic->misses);
    cli_add_number(&phase, "hit_rate", hit_rate(traffic));
    cli_add_count(&phase, "read_bytes", traffic->read_bytes);
    cli_add_number(&phase, "bytes_per_token",
                   (double)traffic->read_bytes / (double)traffic->tokens);
    cli_add_number(&phase, "stall_seconds", traffic->stall_seconds);
    cli_add_object(experts, name, &phase);
}

void cli_add_traffic(cli_object *result, const saker_memory_info *memory) {
    if (!memory->expert_cache_bytes)
        return;
    cli_object experts = {0};
    cli_add_count(&experts, "cache_bytes", memory->expert_cache_bytes);
    cli_add_bool(&experts, "direct_io", memory->direct_io);
    add_phase(&experts, "prefill", &memory->prefill);
    add_phase(&experts, "decode", &memory->decode);
    cli_add_object(result, "experts", &experts);
}

static void note_phase(const char *name, const saker_expert_traffic *traffic) {
    if (traffic->tokens)
        cli_note("experts in %s: %.0f%% hits, %s read a token, %.2f s stalled", name,
                 100 * hit_rate(traffic),
                 cli_format_size(traffic->read_bytes / traffic->tokens).text,
                 traffic->stall_seconds);
}

void cli_note_traffic(const saker_memory_info *memory) {
    note_phase("prefill", &memory->prefill);
    note_phase("decode", &memory->decode);
}
