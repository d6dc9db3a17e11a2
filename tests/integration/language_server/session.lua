-- Waits for an error, renames `x`, formats and saves. Neovim's own code turns the positions into bytes.
local PATIENCE = 60000
vim.lsp.buf_attach_client(0, vim.lsp.start_client({ cmd = { vim.env.TOYC, "--lsp" } }))
assert(vim.wait(PATIENCE, function() return #vim.diagnostic.get(0) == 1 end))
local problem = vim.diagnostic.get(0)[1]
assert(vim.fn.getline(1):sub(problem.col + 1, problem.end_col) == "y")

local function ask(method, more)
  local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more)
  return vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, PATIENCE)[1].result
end

vim.fn.search("x=")
vim.lsp.util.apply_workspace_edit(ask("rename", { newName = "one" }), "utf-16")
local edits = ask("formatting", { options = { tabSize = 2, insertSpaces = true } })
vim.lsp.util.apply_text_edits(edits, vim.api.nvim_get_current_buf(), "utf-16")
vim.cmd("wq")
