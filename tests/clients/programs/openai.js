// Streams an answer with OpenAI's SDK, a line for each piece of text.
const {OpenAI} = require("openai");

const question = {model: "mock", messages: [{role: "user", content: "Count to three"}]};
new OpenAI().chat.completions.stream(question).on("content", text => console.log(text)).finalContent()
    .then(text => console.log(`whole: ${text}`));
