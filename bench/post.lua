-- POSTs the files named in a list, in turn, and prints the outcome as one line of JSON.
--   wrk -s post.lua URL -- LIST raw|form|json|tensor MEAN_PAUSE_MS
local ffi = require("ffi")
ffi.cdef("int gettimeofday(long *time, void *zone);")
local prepared, position, threads = {}, 0, {}

local function microseconds()
  local time = ffi.new("long[2]")
  ffi.C.gettimeofday(time, nil)
  return tonumber(time[0]) * 1e6 + tonumber(time[1])
end

function setup(thread)
  thread:set("first", #threads * 37) -- so that the threads send different pictures
  table.insert(threads, thread)
end

function init(args)
  for path in io.lines(args[1]) do
    local file = assert(io.open(path, "rb"))
    local body, headers = file:read("*a"), { ["Content-Type"] = "application/octet-stream" }
    file:close()
    if args[2] == "form" then
      local boundary = "------------------------3f1c9a7be2d04c58" -- as long as curl's
      headers["Content-Type"] = "multipart/form-data; boundary=" .. boundary
      body = table.concat({
        "--" .. boundary, 'Content-Disposition: form-data; name="file"; filename="photo.jpg"',
        "Content-Type: image/jpeg", "", body, "--" .. boundary .. "--", "",
      }, "\r\n")
    elseif args[2] == "json" then
      headers["Content-Type"] = "application/json"
    elseif args[2] == "tensor" then -- as Triton's client asks for five classes
      local head = '{"inputs":[{"name":"image","shape":[1],"datatype":"BYTES","parameters":'
        .. '{"binary_data_size":' .. #body + 4 .. '}}],"outputs":[{"name":"scores","parameters":'
        .. '{"classification":5,"binary_data":true}}]}'
      headers["Inference-Header-Content-Length"] = tostring(#head)
      body = head .. ffi.string(ffi.new("uint32_t[1]", #body), 4) .. body
    elseif wrk.path:find("^/v2/") then
      headers["Inference-Header-Content-Length"] = "0" -- how Triton takes a bare file
    end
    table.insert(prepared, wrk.format("POST", nil, headers, body))
  end
  position, started, pause = first, microseconds(), tonumber(args[3])
  math.randomseed(first)
  if pause > 0 then
    function delay() return -pause * math.log(1 - math.random()) end
  end
end

function request()
  position = position + 1
  return prepared[position % #prepared + 1]
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  -- wrk starts its clock with its last thread, but counts what the others sent before that.
  local duration = summary.duration + threads[#threads]:get("started") - threads[1]:get("started")
  print(string.format('{"rate": %.1f, "p50_ms": %.3f, "p99_ms": %.3f, "requests": %d, "errors": %d}',
    summary.requests / duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, summary.requests, errors))
end
