fn main() -> std::process::ExitCode {
    tagmill::workers::main(
        tagmill_schema::stage::RETRIEVE,
        "Picks initial words, and the reference images worth comparing",
    )
}
