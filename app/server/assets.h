/* The files of app/web and app/presets, which the build puts in the program. */
#ifndef SERVER_ASSETS_H
#define SERVER_ASSETS_H

#include <stddef.h>

typedef struct server_asset {
    const char *name; /* relative to its folder */
    const char *data; /* [size], then a NUL */
    size_t size;
} server_asset;

typedef server_asset server_preset;

/* Each ends with {0}. */
extern const server_asset server_assets[];
extern const server_preset server_presets[];

#endif
