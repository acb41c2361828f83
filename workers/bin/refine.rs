fn main() -> std::process::ExitCode {
    tagmill::workers::main(tagmill_schema::stage::REFINE, "Turns words and neighbours into final tags")
}
