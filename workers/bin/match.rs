fn main() -> std::process::ExitCode {
    tagmill::workers::main(tagmill_schema::stage::MATCH, "Builds and searches the shards of a model's index")
}
