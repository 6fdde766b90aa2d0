/* A resource variable: a buffer that launches read and replace. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "runtime/memory/buffer.h"

typedef struct {
    /* A launch holds the lock from reading the value until it has written the new one. */
    pthread_mutex_t lock;
    Buffer *value; /* NULL until it is initialized */
    atomic_int references;
    char name[]; /* for messages */
} Variable;

/* The caller holds the one reference. */
Status variable_create(const char *name, Variable **out_variable);
Variable *variable_retain(Variable *variable);
/* NULL is allowed. */
void variable_release(Variable *variable);

/* Both share memory with the caller's buffer, but donating that takes nothing from the variable,
 * and a later launch does not change it. The caller releases what it reads. */
Status variable_read(Variable *variable, Buffer **out_value);
Status variable_assign(Variable *variable, Buffer *value);
/* For the holder of the lock, with a buffer that nobody else has. Takes a reference of its own. */
void variable_assign_locked(Variable *variable, Buffer *value);
