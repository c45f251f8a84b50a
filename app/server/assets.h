/* The files of app/web, which the build puts in the program. */
#ifndef SERVER_ASSETS_H
#define SERVER_ASSETS_H

#include <stddef.h>

typedef struct server_asset {
    const char *name; /* relative to app/web */
    const char *data; /* [size], then a NUL */
    size_t size;
} server_asset;

/* Ends with {0}. */
extern const server_asset server_assets[];

#endif
