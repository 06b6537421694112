//! Just enough of ONNX's file format to describe a graph to the inference engine.

use prost::Message;

/// ONNX's numbers for element types.
pub const FLOAT: i32 = 1;
pub const INT8: i32 = 3;

const OPERATOR_SET: i64 = 23;

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    operator_sets: Vec<OperatorSet>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = "2")]
    version: i64,
}

/// Values are known by their names.
#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    constants: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    inputs: Vec<Named>,
    #[prost(message, repeated, tag = "12")]
    outputs: Vec<Named>,
}

#[derive(Message)]
struct Named {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    outputs: Vec<String>,
    #[prost(string, tag = "4")]
    operator: String,
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    element: i32,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes, tag = "9")]
    data: Vec<u8>,
}

impl Attribute {
    pub fn float(name: &str, value: f32) -> Self {
        Self { name: name.into(), f: Some(value), i: None, kind: 1 }
    }

    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.into(), f: None, i: Some(value), kind: 2 }
    }
}

impl Graph {
    pub fn input(&mut self, name: &str) -> String {
        self.inputs.push(Named { name: name.into() });
        name.into()
    }

    pub fn constant(&mut self, element: i32, shape: &[usize], data: Vec<u8>) -> String {
        let name = format!("constant{}", self.constants.len());
        let shape = shape.iter().map(|&size| size as i64).collect();
        self.constants.push(Tensor { shape, element, name: name.clone(), data });
        name
    }

    pub fn floats(&mut self, values: &[f32]) -> String {
        self.constant(FLOAT, &[values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn node<const N: usize>(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> [String; N] {
        let outputs = std::array::from_fn(|output| format!("node{}.{output}", self.nodes.len()));
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        self.nodes.push(Node { inputs, outputs: outputs.to_vec(), operator: operator.into(), attributes });
        outputs
    }

    /// A node with one output and no attributes.
    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        let [output] = self.node(operator, inputs, Vec::new());
        output
    }

    /// The bytes of an `.onnx` file.
    pub fn finish(mut self, output: String) -> Vec<u8> {
        self.outputs.push(Named { name: output });
        Model { ir_version: 10, graph: Some(self), operator_sets: vec![OperatorSet { version: OPERATOR_SET }] }
            .encode_to_vec()
    }
}
