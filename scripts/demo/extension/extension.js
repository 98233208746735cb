// Turns the demo on and off through Greenlight's own commands and settings, so the product knows nothing of it.
const { commands, ThemeColor, window, workspace } = require('vscode');

const { url, key } = JSON.parse(process.env.GREENLIGHT_DEMO);
const settings = () => workspace.getConfiguration('greenlight');
const isOn = () => settings().get('baseUrl') === url;

async function configure(baseUrl, model) {
  await commands.executeCommand('greenlight.newConversation');
  await settings().update('baseUrl', baseUrl, true);
  await settings().update('model', model, true);
  await settings().update('prices', model && { [model]: { input: 0, output: 0 } }, true);
}

async function begin() {
  await configure(url, 'scripted-demo');
  const ambient = process.env.ANTHROPIC_API_KEY;
  process.env.ANTHROPIC_API_KEY = key;
  await commands.executeCommand('greenlight.importApiKey');
  if (ambient === undefined) delete process.env.ANTHROPIC_API_KEY;
  else process.env.ANTHROPIC_API_KEY = ambient;
  await commands.executeCommand('greenlight.open', 'Where is shipping calculated?');
}

async function end() {
  await commands.executeCommand('greenlight.clearApiKey');
  await configure(undefined, undefined);
}

exports.activate = async ({ subscriptions }) => {
  const item = window.createStatusBarItem();
  const label = () => (item.text = isOn() ? '$(debug-stop) End the scripted demo' : '$(play) Scripted demo');
  item.backgroundColor = new ThemeColor('statusBarItem.warningBackground');
  item.command = 'greenlightDemo.toggle';
  item.tooltip = 'The demo needs no API key, and replaces one that you have entered in this scratch editor.';
  label();
  item.show();
  subscriptions.push(
    item,
    workspace.onDidChangeConfiguration(label),
    commands.registerCommand(item.command, () => (isOn() ? end() : begin())),
  );

  await commands.executeCommand('greenlight.open');
  if (process.env.ANTHROPIC_API_KEY || isOn()) return;
  const offer = 'No API key? In the scripted demo the replies are fixed, and the tools are real.';
  void window
    .showInformationMessage(offer, 'Run the scripted demo')
    .then((accepted) => accepted && !isOn() && begin());
};
