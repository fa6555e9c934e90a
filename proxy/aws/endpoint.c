/* AWS's names read [OWNER.]LABEL[.REGION].DOMAIN, or OWNER.REGION.LABEL.DOMAIN. An owner may be a word of
 * AWS's, a bucket, or a customer's server; only the first two are known to keep what they are sent to
 * themselves. */
#include "proxy/aws/endpoint.h"

#include <ctype.h>

#include "rules/host_pattern.h"

/* Each list has blanks between its words. */
static const char domains[] = "amazonaws.com api.aws on.aws amazonaws.com.cn api.amazonwebservices.com.cn "
                              "on.amazonwebservices.com.cn amazonaws.eu api.amazonwebservices.eu";
static const char variants[] = "dualstack fips global us-gov vpce";
static const char s3_services[] = "s3 s3-object-lambda s3-outposts s3express";

static const char owners_of_aws[] =
    "a2i-runtime admin api api-fips catalog control-storage controlplane data data-ats data-fips data.jobs "
    "dataplane edge entitlement featurestore-runtime fips ingest ingest-fips maps metering metrics models "
    "places query query-fips routes runtime runtime-fips session sms-voice streams";
/* Here an owner is a bucket, an access point or an account's number. */
static const char labels_with_storage[] = "s3 s3-accelerate s3-accesspoint s3-external-1 ddb";
static const char labels_of_customers[] =
    "execute-api appsync-api appsync-realtime-api compute compute-1 elb lambda-url s3-object-lambda";

/* Labels and signing names of services that answer with keys, tokens or passwords. */
static const char minting[] =
    "sts iam sso oidc sso-oauth awsssoportal signin rolesanywhere cognito-identity cognito-idp eks-auth ecr "
    "ecr-public codeartifact s3express s3-control secretsmanager ssm redshift redshift-serverless "
    "lakeformation lightsail gamelift deadline datazone codepipeline finspace-api bedrock-agentcore";

/* Where the signing name is not a part of the label. */
static const struct {
    const char *label, *services;
} other_names[] = {
    {"aos", "es"},
    {"appconfigdata", "appconfig"},
    {"appstream2", "appstream"},
    {"cloudhsmv2", "cloudhsm"},
    {"cloudsearchdomain", "cloudsearch"},
    {"contact-lens", "connect"},
    {"ddb", "dynamodb"},
    {"efs", "elasticfilesystem"},
    {"email", "ses"},
    {"forecastquery", "forecast"},
    {"geo", "geo-maps geo-places geo-routes"},
    {"iot", "iotdata iot-jobs-data iotdevicegateway IoTSecuredTunneling"},
    {"iotevents", "ioteventsdata"},
    {"ivsrealtime", "ivs"},
    {"mail-manager", "ses"},
    {"marketplace", "aws-marketplace"},
    {"memory-db", "memorydb"},
    {"migrationhub-config", "mgh"},
    {"oidc", "sso-oauth"},
    {"pinpoint", "mobiletargeting sms-voice"},
    {"queue", "sqs"},
    {"sso", "awsssoportal"},
};

typedef struct {
    km_slice domain; /* empty outside AWS */
    km_slice owner, label, region;
    bool is_government;
    bool is_private; /* a customer's endpoint in a VPC, which may lead to anybody's service */
} endpoint;

static bool is_among(km_slice word, const char *list) {
    for (km_slice rest = km_slice_of(list); rest.len > 0;)
        if (km_slice_eq(km_slice_word(&rest), word))
            return true;
    return false;
}

bool km_service_is_s3(km_slice service) {
    return is_among(service, s3_services);
}

/* Two letters (four in the European cloud), words and a number: us-east-1, us-gov-west-1, eusc-de-east-1. */
static bool is_region(km_slice text) {
    km_slice area = km_slice_cut(&text, '-');
    bool is_area = (area.len == 2 && isalpha((uint8_t)area.ptr[1])) || km_slice_eq(area, KM_SLICE("eusc"));
    return is_area && km_slice_has(text, '-') && isdigit((uint8_t)text.ptr[text.len - 1]);
}

/* Without that many bytes at its end, and the separator before them. */
static km_slice shortened(km_slice name, size_t len) {
    return km_slice_take(name, name.len > len ? name.len - len - 1 : 0);
}

/* Older names join the region to the label, as in s3-us-west-2. */
static void split_off_region(endpoint *parts) {
    for (km_slice rest = parts->label; rest.len > 0 && parts->region.len == 0;) {
        km_slice_cut(&rest, '-');
        if (is_region(rest)) {
            parts->region = rest;
            parts->label = shortened(parts->label, rest.len);
        }
    }
}

static void read_labels(km_slice name, endpoint *parts) {
    for (;;) {
        parts->label = km_slice_after_last(name, '.');
        name = shortened(name, parts->label.len);
        parts->is_government |= km_slice_eq(parts->label, KM_SLICE("us-gov"));
        parts->is_private |= km_slice_eq(parts->label, KM_SLICE("vpce"));
        if (parts->region.len == 0 && is_region(parts->label))
            parts->region = parts->label;
        else if (!is_among(parts->label, variants))
            break;
    }
    parts->owner = name;
    split_off_region(parts);
    if (km_slice_ends(parts->label, KM_SLICE("-fips")))
        parts->label = shortened(parts->label, strlen("fips"));
    if (parts->region.len == 0 && !is_among(parts->label, labels_with_storage) &&
        is_region(km_slice_after_last(name, '.')))
        parts->region = km_slice_after_last(name, '.');
}

static endpoint endpoint_of(const km_host *host) {
    endpoint parts = {0};
    for (km_slice rest = km_slice_of(domains); rest.len > 0;) {
        km_slice domain = km_slice_word(&rest);
        if (km_name_is_under(km_host_slice(host), domain)) {
            parts.domain = domain;
            read_labels(shortened(km_host_slice(host), domain.len), &parts);
            break;
        }
    }
    return parts;
}

/* Is it the whole label, or some of its words, as bedrock is of bedrock-runtime? */
static bool is_part_of(km_slice label, km_slice part) {
    for (; label.len > 0; km_slice_cut(&label, '-'))
        if (km_slice_starts(label, part) && (label.len == part.len || label.ptr[part.len] == '-'))
            return true;
    return false;
}

static bool fits_service(const endpoint *parts, km_slice service) {
    for (size_t i = 0; i < KM_COUNT(other_names); i++)
        if (is_part_of(parts->label, km_slice_of(other_names[i].label)) &&
            is_among(service, other_names[i].services))
            return true;
    return is_part_of(parts->label, service);
}

/* S3's global names serve buckets of any region. Other global services live in their partition's first. */
static bool fits_region(const endpoint *parts, km_slice region) {
    if (parts->region.len > 0)
        return km_slice_eq(parts->region, region);
    if (is_among(parts->label, "s3 s3-accelerate"))
        return is_region(region);
    return is_among(region, km_slice_ends(parts->domain, KM_SLICE(".cn")) ? "cn-north-1 cn-northwest-1"
                            : parts->is_government                        ? "us-gov-west-1"
                                                                          : "us-east-1");
}

static bool is_run_by_aws(const endpoint *parts) {
    if (parts->is_private || km_slice_starts(parts->domain, KM_SLICE("on.")) ||
        is_among(parts->label, labels_of_customers))
        return false;
    return parts->owner.len == 0 || is_among(parts->owner, owners_of_aws) ||
           is_among(parts->label, labels_with_storage);
}

static KM_RESULT refuse_unnamed(const km_host *host, const char *why, km_error *err) {
    return km_fail(err, KM_E_REQUEST_NOT_ALLOWED,
                   "%s %s, so it is signed for only if the secret's `hosts` name it exactly", host->text,
                   why);
}

static KM_RESULT check_outside_aws(const km_host *host, bool is_named, km_slice service, km_error *err) {
    km_slice name = km_host_slice(host);
    if (is_among(service, minting) && !km_slice_eq(km_slice_cut(&name, '.'), service))
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED,
                       "the signature is for %.*s, which hands out credentials, and %s is not that service",
                       KM_SLICE_ARGS(service), host->text);
    if (!is_named && !km_slice_eq(service, KM_SLICE("s3")))
        return refuse_unnamed(host, "is outside AWS and the signature is not for s3", err);
    return KM_OK;
}

KM_RESULT km_endpoint_check(const km_host *host, bool is_named, const km_sigv4_scope *scope, km_error *err) {
    endpoint parts = endpoint_of(host);
    if (parts.domain.len == 0)
        return check_outside_aws(host, is_named, scope->service, err);
    if (!is_named && (is_among(parts.label, minting) || is_among(scope->service, minting)) &&
        fits_service(&parts, scope->service))
        return refuse_unnamed(host, "hands out credentials", err);
    if (!is_named && !is_run_by_aws(&parts))
        return refuse_unnamed(host, "may be run by a customer of AWS", err);
    if (!fits_service(&parts, scope->service) || !fits_region(&parts, scope->region))
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED,
                       "the signature is for the service %.*s in the region %.*s, which does not fit %s",
                       KM_SLICE_ARGS(scope->service), KM_SLICE_ARGS(scope->region), host->text);
    return KM_OK;
}

bool km_endpoint_may_be_s3(const km_host *host) {
    endpoint parts = endpoint_of(host);
    return parts.domain.len == 0 || is_part_of(parts.label, KM_SLICE("s3"));
}
