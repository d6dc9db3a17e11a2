const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("toy").get("command"), args: ["--lsp"] };
  client = new LanguageClient("toy", "Toy", server, { documentSelector: [{ language: "toy" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
