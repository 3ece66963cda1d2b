/* The test cluster's pod sandbox, which the tests also use as an image that has no shell. It sleeps until SIGTERM. */
#include <signal.h>
#include <unistd.h>

static void leave(int number) { _exit(0); }

int main(void) {
    signal(SIGTERM, leave);
    signal(SIGCHLD, SIG_IGN); /* as PID 1 of a shared process namespace, it must leave no zombies */
    for (;;)
        pause();
}
