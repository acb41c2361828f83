fn main() -> std::process::ExitCode {
    tagmill::workers::main(tagmill_schema::stage::TRAIN, "Learns which words go with which features")
}
