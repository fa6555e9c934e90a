# An extract of the Open Cybersecurity Schema Framework 1.9.0, https://github.com/ocsf/ocsf-schema.
# By the OCSF project and its contributors. Licensed under the Apache License 2.0, whose text is in LICENSE.
#
# Changed from the original: it is transcribed into this form, from the listing of the 1.9.0 export in
# https://github.com/Hawxy/Ocsf.Net. It has six classes and the objects that keymoat uses. Of each it keeps
# every constraint and required attribute, but for those of other profiles than `host` and `security_control`.
# Descriptions, deprecated attributes and many optional ones are left out, so it accepts less than the original.
#
# An attribute is its type, or a map with `type`, `required`, `is_array`, `profile`, `enum` and `sibling`.
# A class adds to base_event.
version: 1.9.0

classes:
  base_event:
    uid: 0
    caption: Base Event
    category: {0: Uncategorized}
    activities: {}
    attributes:
      action: {type: string_t, profile: security_control}
      action_id:
        type: integer_t
        profile: security_control
        sibling: action
        enum: {0: Unknown, 1: Allowed, 2: Denied, 3: Observed, 4: Modified, 99: Other}
      activity_id: {type: integer_t, required: true, sibling: activity_name}
      activity_name: string_t
      actor: {type: actor, profile: host}
      category_name: string_t
      category_uid: {type: integer_t, required: true, sibling: category_name}
      class_name: string_t
      class_uid: {type: integer_t, required: true, sibling: class_name}
      count: integer_t
      device: {type: device, profile: host}
      disposition: {type: string_t, profile: security_control}
      disposition_id:
        type: integer_t
        profile: security_control
        sibling: disposition
        enum: {0: Unknown, 1: Allowed, 2: Blocked, 3: Quarantined, 4: Isolated, 5: Deleted, 6: Dropped,
               7: Custom Action, 8: Approved, 9: Restored, 10: Exonerated, 11: Corrected,
               12: Partially Corrected, 13: Uncorrected, 14: Delayed, 15: Detected, 16: No Action, 17: Logged,
               18: Tagged, 19: Alert, 20: Count, 21: Reset, 22: Captcha, 23: Challenge, 24: Access Revoked,
               25: Rejected, 26: Unauthorized, 27: Error, 99: Other}
      duration: long_t
      end_time: timestamp_t
      firewall_rule: {type: firewall_rule, profile: security_control}
      is_alert: {type: boolean_t, profile: security_control}
      message: string_t
      metadata: {type: metadata, required: true}
      severity: string_t
      severity_id:
        type: integer_t
        required: true
        sibling: severity
        enum: {0: Unknown, 1: Informational, 2: Low, 3: Medium, 4: High, 5: Critical, 6: Fatal, 99: Other}
      start_time: timestamp_t
      status: string_t
      status_code: string_t
      status_detail: string_t
      status_id: {type: integer_t, sibling: status, enum: {0: Unknown, 1: Success, 2: Failure, 99: Other}}
      time: {type: timestamp_t, required: true}
      timezone_offset: integer_t
      type_name: string_t
      type_uid: {type: long_t, required: true, sibling: type_name}
      unmapped: object

  process_activity:
    uid: 1007
    caption: Process Activity
    category: {1: System Activity}
    activities: {1: Launch, 2: Terminate, 3: Open, 4: Inject, 5: Set User ID}
    attributes:
      actor: {type: actor, required: true}
      device: {type: device, required: true}
      exit_code: integer_t
      launch_type: string_t
      launch_type_id:
        {type: integer_t, sibling: launch_type, enum: {0: Unknown, 1: Spawn, 2: Fork, 3: Exec, 99: Other}}
      process: {type: process, required: true}

  detection_finding:
    uid: 2004
    caption: Detection Finding
    category: {2: Findings}
    activities: {1: Create, 2: Update, 3: Close}
    attributes:
      device: device
      evidences: {type: evidences, is_array: true}
      finding_info: {type: finding_info, required: true}
      is_alert: boolean_t
      status_id:
        type: integer_t
        sibling: status
        enum: {0: Unknown, 1: New, 2: In Progress, 3: Suppressed, 4: Resolved, 5: Archived, 6: Deleted, 99: Other}

  network_activity:
    uid: 4001
    caption: Network Activity
    category: {4: Network Activity}
    activities: {1: Open, 2: Close, 3: Reset, 4: Fail, 5: Refuse, 6: Traffic, 7: Listen}
    at_least_one: [dst_endpoint, src_endpoint]
    attributes: &network
      app_protocol_name: string_t
      connection_info: network_connection_info
      cumulative_traffic: network_traffic
      dst_endpoint: network_endpoint
      src_endpoint: network_endpoint
      traffic: network_traffic

  http_activity:
    uid: 4002
    caption: HTTP Activity
    category: {4: Network Activity}
    activities: {1: Connect, 2: Delete, 3: Get, 4: Head, 5: Options, 6: Post, 7: Put, 8: Trace, 9: Patch}
    at_least_one: [http_request, http_response]
    attributes:
      <<: *network
      http_request: http_request
      http_response: http_response

  dns_activity:
    uid: 4003
    caption: DNS Activity
    category: {4: Network Activity}
    activities: {1: Query, 2: Response, 6: Traffic}
    at_least_one: [dst_endpoint, src_endpoint]
    attributes:
      <<: *network
      answers: {type: dns_answer, is_array: true}
      query: dns_query

objects:
  actor:
    at_least_one: [app_name, app_uid, application, iam_role, invoked_by, process, session, user]
    attributes: {process: process, user: user}
  device:
    at_least_one: [hostname, instance_uid, interface_name, interface_uid, ip, name, uid]
    attributes:
      hostname: hostname_t
      ip: ip_t
      name: string_t
      type: string_t
      type_id:
        type: integer_t
        required: true
        sibling: type
        enum: {0: Unknown, 1: Server, 2: Desktop, 3: Laptop, 4: Tablet, 5: Mobile, 6: Virtual, 7: IOT,
               8: Browser, 9: Firewall, 10: Switch, 11: Hub, 12: Router, 13: IDS, 14: IPS, 15: Load Balancer,
               99: Other}
      uid: string_t
  dns_answer:
    attributes:
      {class: string_t, hostname: hostname_t, rdata: {type: string_t, required: true}, ttl: integer_t,
       type: string_t}
  dns_query:
    attributes: {class: string_t, hostname: {type: hostname_t, required: true}, type: string_t}
  evidences:
    at_least_one: [actor, api, connection_info, data, database, databucket, device, dst_endpoint, email, file,
                   job, process, query, reg_key, reg_value, script, src_endpoint, url, user, win_service]
    attributes:
      {actor: actor, connection_info: network_connection_info, dst_endpoint: network_endpoint,
       http_request: http_request, process: process, src_endpoint: network_endpoint}
  file:
    attributes:
      name: {type: file_name_t, required: true}
      parent_folder: string_t
      path: file_path_t
      type: string_t
      type_id:
        type: integer_t
        required: true
        sibling: type
        enum: {0: Unknown, 1: Regular File, 2: Folder, 3: Character Device, 4: Block Device, 5: Local Socket,
               6: Named Pipe, 7: Symbolic Link, 8: Executable File, 99: Other}
  finding_info:
    attributes: {desc: string_t, title: string_t, uid: {type: string_t, required: true}}
  firewall_rule:
    at_least_one: [name, uid]
    attributes: {desc: string_t, name: string_t, uid: string_t}
  http_request:
    attributes: {body_length: integer_t, http_method: string_t, uid: string_t, url: url, version: string_t}
  http_response:
    attributes: {body_length: integer_t, code: {type: integer_t, required: true}, latency: integer_t}
  metadata:
    attributes:
      correlation_uid: string_t
      event_code: string_t
      log_name: string_t
      original_time: string_t
      product: {type: product, required: true}
      profiles: {type: string_t, is_array: true}
      sequence: integer_t
      uid: string_t
      version: {type: string_t, required: true}
  network_connection_info:
    attributes:
      direction: string_t
      direction_id:
        type: integer_t
        required: true
        sibling: direction
        enum: {0: Unknown, 1: Inbound, 2: Outbound, 3: Lateral, 4: Local, 99: Other}
      protocol_name: string_t
      protocol_num: integer_t
      uid: string_t
  network_endpoint:
    at_least_one: [domain, hostname, instance_uid, interface_name, interface_uid, ip, name, svc_name, uid]
    attributes: {domain: string_t, hostname: hostname_t, ip: ip_t, name: string_t, port: port_t, uid: string_t}
  network_traffic:
    attributes: {bytes: long_t, bytes_in: long_t, bytes_out: long_t}
  process:
    at_least_one: [cpid, pid, uid]
    attributes:
      {cmd_line: string_t, file: file, name: process_name_t, parent_process: process, path: string_t,
       pid: integer_t, uid: string_t, user: user, working_directory: string_t}
  product:
    at_least_one: [name, uid]
    attributes: {name: string_t, uid: string_t, vendor_name: string_t, version: string_t}
  url:
    at_least_one: [path, url_string]
    attributes: {hostname: hostname_t, path: string_t, port: port_t, scheme: string_t, url_string: url_t}
  user:
    at_least_one: [account, name, uid]
    attributes: {name: username_t, uid: string_t}
