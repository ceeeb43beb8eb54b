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

/// tests/driver/test_rust_chat.py runs it with the model's path, the most tokens, and then each turn and the reply that
/// transformers gives, all apart by the character 0x1f.
#[test]
#[ignore = "needs a model"]
fn a_chat_gives_the_greedy_text_of_transformers() -> Result<()> {
    let script = std::env::var("TREADLE_TEST_CHAT").unwrap();
    let script: Vec<_> = script.split('\x1f').collect();
    let model = llm::Model::load(&open(Backend::Webgpu), script[0])?;
    let (mut conversation, mut messages) = (model.conversation(&Default::default())?, Vec::new());
    let greedy = Sampling { tokens: script[1].parse().unwrap(), ..Default::default() };
    for turn in script[2..].chunks(2) {
        messages.push(Message::new("user", turn[0]));
        let mut reply = conversation.reply(Prompt::Chat(&messages), &greedy)?;
        assert_eq!(reply.by_ref().collect::<Result<String>>()?, turn[1]);
        assert!(matches!(reply.finish(), Some(Finish::End | Finish::Length)));
        messages.push(Message::new("assistant", turn[1]));
    }
    assert_eq!(model.decode(&model.encode(Prompt::Text("naïve"))?)?, "naïve");
    Ok(())
}
