/* What the writer and the readers of the log agree on. */
#pragma once

enum {
    KM_LOG_VERSION = 1,
    KM_RECORD_MAX_BYTES = 1 << 20,
};

/* How every record begins. A quote inside a string is escaped, so logged text cannot imitate it. */
#define KM_RECORD_START "{\"v\":1,\"seq\":"
/* In a signed record, between `prev` and the seal: the signature of the line up to this comma. */
#define KM_SIGNATURE_START ",\"sig\":\""
/* The last field of a run's last record, and of a signed one: the SHA-256 of the line up to this comma. */
#define KM_SEAL_START ",\"seal\":\""
#define KM_RECORD_END "\"}"
/* Stands where text was left out. */
#define KM_CUT_MARK "[cut]"
