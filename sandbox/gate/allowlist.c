#include "sandbox/gate/allowlist.h"

const char km_plain_calls[] =
    /* Descriptors. */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup "
    "dup2 "
    "dup3 fcntl flock pipe pipe2 sendfile splice tee vmsplice copy_file_range fadvise64 readahead fallocate "
    "ftruncate fsync fdatasync sync syncfs sync_file_range memfd_create "
    "io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* Files. mkdir ignores the setuid and setgid bits. */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64 getcwd "
    "chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat unlink unlinkat symlink "
    "symlinkat "
    "readlink readlinkat truncate chown lchown fchown fchownat umask utime utimes utimensat futimesat "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr "
    "lremovexattr fremovexattr "
    /* Waiting. */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    "eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex futex_waitv "
    "get_robust_list set_robust_list pause restart_syscall "
    /* Memory. */
    "brk mmap mremap munmap mprotect madvise mincore msync mlock mlock2 mlockall munlock munlockall "
    "membarrier "
    "pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind "
    /* Processes. Without capabilities, ids can be set only to what they are. */
    "fork vfork exit wait4 waitid set_tid_address rseq arch_prctl prctl personality seccomp "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self pidfd_open process_vm_readv kcmp "
    "getpid getppid gettid getpgid getpgrp setpgid getsid setsid capget capset getuid geteuid getresuid "
    "getgid "
    "getegid getresgid getgroups setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid "
    "setgroups getrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get ioprio_set getcpu "
    "sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam "
    "sched_setparam "
    "sched_getscheduler sched_setscheduler sched_get_priority_min sched_get_priority_max "
    "sched_rr_get_interval "
    /* Signals. */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo rt_sigreturn sigaltstack signalfd signalfd4 "
    /* Time, and facts about the machine. */
    "time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer setitimer "
    "timer_create timer_delete timer_gettime timer_settime timer_getoverrun timerfd_create timerfd_gettime "
    "timerfd_settime uname sysinfo getrandom "
    /* Sockets, and what the sandbox's own IPC namespace holds. */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto "
    "sendmsg "
    "sendmmsg recvfrom recvmsg recvmmsg shmget shmat shmdt shmctl semget semop semtimedop semctl msgget "
    "msgsnd "
    "msgrcv msgctl mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr";

const char km_steering_calls[] = "ptrace process_vm_writev pidfd_getfd";
