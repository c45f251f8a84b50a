#include "server/inbox.h"

#include <string.h>

#include "server/clock.h"

void inbox_free(server_inbox *inbox) {
    pthread_mutex_destroy(&inbox->lock);
    pthread_cond_destroy(&inbox->filled);
    text_free(&inbox->letters);
}

void inbox_put(server_inbox *inbox, inbox_letter letter, const void *bytes, bool wake) {
    pthread_mutex_lock(&inbox->lock);
    text_append(&inbox->letters, &letter, sizeof letter);
    text_append(&inbox->letters, bytes, letter.size);
    pthread_mutex_unlock(&inbox->lock);
    if (wake)
        pthread_cond_signal(&inbox->filled);
}

static server_text take_letters(server_inbox *inbox) {
    pthread_mutex_lock(&inbox->lock);
    if (!inbox->letters.length)
        server_wait_a_moment(&inbox->filled, &inbox->lock);
    server_text letters = inbox->letters;
    inbox->letters = (server_text){0};
    pthread_mutex_unlock(&inbox->lock);
    return letters;
}

bool inbox_read(server_inbox *inbox, inbox_reader *read, void *user) {
    server_text letters = take_letters(inbox);
    bool whole = !letters.failed;
    inbox_letter letter;
    for (size_t at = 0; whole && at < letters.length; at += sizeof letter + letter.size) {
        memcpy(&letter, letters.data + at, sizeof letter);
        read(user, &letter, letters.data + at + sizeof letter);
    }
    text_free(&letters);
    return whole;
}
