use treadle::llm::{Finish, Message, Prompt, Sampling};
use treadle::{Backend, ErrorKind, Result, llm, onnx};

use crate::{kind, open};

/// A protobuf field of fewer than 128 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let bytes = parts.concat();
    [&[number << 3 | 2, bytes.len() as u8], &bytes[..]].concat()
}

#[test]
fn an_onnx_model_runs_on_tensors() -> Result<()> {
    let floats = field(2, &[&field(1, &[&[8, 1]])]);
    let node = field(1, &[&field(1, &[b"x"]), &field(2, &[b"y"]), &field(4, &[b"Relu"])]);
    let graph =
        field(7, &[&node, &field(11, &[&field(1, &[b"x"]), &floats]), &field(12, &[&field(1, &[b"y"]), &floats])]);
    let (bytes, context) = ([&[8, 8], &graph[..], &field(8, &[&[16, 17]])].concat(), open(Backend::Webgpu));
    let (model, x) = (onnx::Model::from_bytes(&context, &bytes)?, context.tensor(&[-1.0f32, 2.0], &[2]));
    assert_eq!(model.inputs()[0].name, "x");
    assert_eq!((&model.run(&[("x", &x)])?["y"] * 2).to_vec::<f32>()?, [0.0, 4.0]);
    assert!(model.run(&[("z", &x)]).is_err());
    assert_eq!(kind(onnx::Model::from_bytes(&context, &bytes[..9])), ErrorKind::Format);
    Ok(())
}

/// `make test-rust` gives it what tests/python/llm_chat.py prints.
#[test]
#[ignore = "needs a model"]
fn a_chat_gives_the_greedy_text_of_transformers() -> Result<()> {
    let chat: serde_json::Value = serde_json::from_str(&std::env::var("TREADLE_TEST_CHAT").unwrap()).unwrap();
    let model = llm::Model::load(&open(Backend::Webgpu), chat["path"].as_str().unwrap())?;
    let (mut conversation, mut messages) = (model.conversation(&Default::default())?, Vec::new());
    let greedy = Sampling { tokens: chat["tokens"].as_i64().unwrap() as i32, ..Default::default() };
    for turn in chat["turns"].as_array().unwrap() {
        let [question, answer] = ["user", "reply"].map(|key| turn[key].as_str().unwrap());
        messages.push(Message::new("user", question));
        let mut reply = conversation.reply(Prompt::Chat(&messages), &greedy)?;
        assert_eq!(reply.by_ref().collect::<Result<String>>()?, answer);
        assert!(matches!(reply.finish(), Some(Finish::End | Finish::Length)));
        messages.push(Message::new("assistant", answer));
    }
    assert_eq!(model.decode(&model.encode(Prompt::Text("naïve"))?)?, "naïve");
    Ok(())
}
