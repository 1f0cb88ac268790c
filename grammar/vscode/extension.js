// @ts-check
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @returns {Promise<void>} */
exports.activate = () => {
  client = new LanguageClient("kst", { command: "kst", args: ["lsp"] }, { documentSelector: [{ language: "kst" }] });
  return client.start();
};

/** @returns {Promise<void> | undefined} */
exports.deactivate = () => client?.stop();
