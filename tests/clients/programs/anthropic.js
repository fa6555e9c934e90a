// Streams an answer with Anthropic's SDK, a line for each piece of text.
const {Anthropic} = require("@anthropic-ai/sdk");

const question = {model: "mock", max_tokens: 16, messages: [{role: "user", content: "Count to three"}]};
new Anthropic().messages.stream(question).on("text", text => console.log(text)).finalText()
    .then(text => console.log(`whole: ${text}`));
