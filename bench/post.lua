-- POSTs the files named in a list, in turn, and prints the outcome as one line of JSON.
--   wrk -s post.lua URL -- LIST raw|form
local prepared, position, threads = {}, 0, 0

function setup(thread)
  thread:set("head_start", threads * 37) -- so that the threads send different pictures
  threads = threads + 1
end

function init(args)
  for path in io.lines(args[1]) do
    local file = assert(io.open(path, "rb"))
    local body, content_type = file:read("*a"), "application/octet-stream"
    file:close()
    if args[2] == "form" then
      local boundary = "------------------------3f1c9a7be2d04c58" -- as long as curl's
      content_type = "multipart/form-data; boundary=" .. boundary
      body = table.concat({
        "--" .. boundary, 'Content-Disposition: form-data; name="file"; filename="photo.jpg"',
        "Content-Type: image/jpeg", "", body, "--" .. boundary .. "--", "",
      }, "\r\n")
    end
    table.insert(prepared, wrk.format("POST", nil, { ["Content-Type"] = content_type }, body))
  end
  position = head_start
end

function request()
  position = position + 1
  return prepared[position % #prepared + 1]
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format('{"rate": %.1f, "p50_ms": %.3f, "p99_ms": %.3f, "requests": %d, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, summary.requests, errors))
end
