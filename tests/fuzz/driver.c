/* Runs the model twice on the inputs in standard input. Its memory has the exact size, so that ASan guards it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "m.c"

#define READ(port, size) if (fread(port(arena), size, 1, stdin) != 1) abort();
#define WRITE(port, size) fwrite(port(arena), size, 1, stdout);

int main(void)
{
    void *const arena = malloc(M_ARENA_SIZE);
    m_state_t *const state = M_STATE_SIZE ? malloc(M_STATE_SIZE) : NULL;
    int status = 0;
    m_reset(state);
    for (int run = 0; run < 2 && !status; run++) {
        memset(arena, 0xa5, M_ARENA_SIZE);
        INPUTS
        status = m_run(arena, state);
        if (!status) { OUTPUTS }
    }
    free(arena);
    free(state);
    return 0;
}
