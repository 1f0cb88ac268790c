-- Helpers for the tests' scripts, which run in a headless Neovim with `kst lsp` attached.

local PATIENCE_MS = 60000
local client

---@param what string
---@param holds fun(): any
local function eventually(what, holds)
  assert(vim.wait(PATIENCE_MS, holds, 20), "timed out waiting for " .. what)
end

---@param path string
function Open(path)
  vim.cmd("buffer " .. vim.fn.bufadd(path))
  client = client or vim.lsp.start_client({ cmd = { vim.env.KST, "lsp" }, flags = { debounce_text_changes = 0 } })
  vim.lsp.buf_attach_client(0, client)
  eventually("the server", function()
    return (vim.lsp.get_client_by_id(client) or {}).initialized
  end)
end

---Replaces the buffer's text without saving it, and puts the cursor at the `|`, if there is one.
---@param text string
function Type(text)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(text:gsub("|", "", 1), "\n", { plain = true }))
  local before = vim.split(text:match("^(.-)|") or "", "\n", { plain = true })
  vim.api.nvim_win_set_cursor(0, { #before, #before[#before] })
end

---@param method string
---@param parameters table?
---@return any
local function ask(method, parameters)
  local server = vim.lsp.get_client_by_id(client)
  local reply = assert(server.request_sync(method, parameters or vim.lsp.util.make_position_params(), PATIENCE_MS, 0))
  assert(not reply.err, vim.inspect(reply.err))
  return reply.result
end

---The marks of the current buffer, as `marked text: message`, once there are `count` of them.
---@param count integer
---@return string[]
function Marks(count)
  local settled = vim.wait(PATIENCE_MS, function()
    return #vim.diagnostic.get(0) == count
  end, 20)
  assert(settled, vim.inspect(vim.diagnostic.get(0)))
  return vim.tbl_map(function(mark)
    local text = vim.api.nvim_buf_get_text(0, mark.lnum, mark.col, mark.end_lnum, mark.end_col, {})
    return table.concat(text, "\n") .. ": " .. mark.message
  end, vim.diagnostic.get(0))
end

---@return string[]
function Offers()
  return vim.tbl_map(function(item)
    return item.label
  end, ask("textDocument/completion") or {})
end

---Accepts a completion, and gives the cursor's line.
---@param label string
---@return string
function Accept(label)
  for _, item in ipairs(ask("textDocument/completion")) do
    if item.label == label then
      vim.lsp.util.apply_text_edits({ item.textEdit }, vim.api.nvim_get_current_buf(), "utf-16")
      return vim.api.nvim_get_current_line()
    end
  end
  error(label .. " is not offered")
end

---@return string
function Hover()
  local hover = ask("textDocument/hover")
  return hover and hover.contents.value or ""
end

---Goes to the definition, and gives the file's name and the rest of the line from the cursor.
---@return string
function Jump()
  vim.lsp.util.jump_to_location(assert(ask("textDocument/definition"), "no definition"), "utf-16")
  return vim.fn.expand("%:t") .. ": " .. vim.api.nvim_get_current_line():sub(vim.fn.col("."))
end

---@return string
function Format()
  local edits = ask("textDocument/formatting", vim.lsp.util.make_formatting_params())
  vim.lsp.util.apply_text_edits(edits or {}, vim.api.nvim_get_current_buf(), "utf-16")
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
end

---The syntax group at the cursor.
---@return string
function Group()
  -- Without a screen, Neovim keeps what it found in a buffer's earlier text, so this looks at a fresh copy.
  local line, column, copy = vim.fn.line("."), vim.fn.col("."), vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(copy, 0, -1, true, vim.api.nvim_buf_get_lines(0, 0, -1, true))
  local filetype = vim.bo.filetype
  vim.api.nvim_set_current_buf(copy)
  vim.bo.filetype = filetype
  return vim.fn.synIDattr(vim.fn.synID(line, column, 1), "name")
end

vim.o.hidden, vim.o.virtualedit = true, "onemore"
local ran, result = pcall(dofile, vim.env.SCRIPT)
if ran then
  io.stdout:write(vim.fn.json_encode(result))
  vim.cmd("qall!")
else
  io.stderr:write(tostring(result))
  vim.cmd("cquit!")
end
