fn main() -> std::process::ExitCode {
    tagmill::workers::main(tagmill_schema::stage::EXTRACT, "Turns images and words into features")
}
