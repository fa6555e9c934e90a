-- wrk's totals, as JSON. With only `done` defined, wrk runs no Lua for each request.
function done(summary)
    local e = summary.errors
    io.write(string.format('{"requests":%d,"bytes":%d,"refused":%d,"broken":%d}\n',
                           summary.requests, summary.bytes, e.status,
                           e.connect + e.read + e.write + e.timeout))
end
