//! Free text to tokens and stems.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// English words that say nothing about what an image shows.
const STOP_WORDS: &str = "
    a about above across after again against ago all almost alone along alongside already also although always am
    amid among amongst an and another any anyone anything are aren't around as at atop away back be because been
    before behind being below beneath beside besides between beyond both but by can can't cannot could did do does
    doesn't doing don't done down during each either else etc even ever every few for from front get gets getting go
    goes going got had has have having he her here hers herself him himself his how however i i'm if in inside into
    is isn't it its itself just least less let like look looking looks made make makes making many may me might more
    most much must my near nearby next no none nor not nothing now of off on once one only onto or other others our
    ours out over own past per really same several shall she should since so some someone something still such than
    that the their theirs them themselves then there these they they're this those though through throughout to
    together too toward towards under underneath until up upon us use used using very via vs was wasn't we were what
    when where whether which while whilst who whom whose why will with within without would yet you your yours
    two three four five six seven eight nine ten
    image images img photo photograph photographs photos pic pics picture pictures jpeg jpg png http https www com";

pub fn is_stop_word(token: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    WORDS.contains(token) || !token.contains(char::is_alphabetic) || token.len() == 1
}

/// Splits lower-case text. Hyphens and apostrophes inside a token stay, but for a possessive's.
pub fn tokens(text: &str) -> Vec<String> {
    // Letters and marks of any script join; only what is known to be punctuation separates.
    let separates = |c: char| match c {
        '-' | '\'' | '\u{200c}' | '\u{200d}' => false,
        '\0'..='\u{bf}'
        | '\u{2000}'..='\u{2bff}'
        | '\u{3000}'..='\u{303f}'
        | '\u{fe00}'..='\u{ff20}'
        | '\u{1f000}'.. => !c.is_alphanumeric(),
        _ => matches!(c, '،' | '؟' | '।'),
    };
    let text = text.replace('’', "'");
    let pieces = text.split(separates).map(|piece| piece.trim_matches(['-', '\'']));
    pieces.filter(|piece| !piece.is_empty()).map(|piece| piece.trim_end_matches("'s").to_owned()).collect()
}

pub fn stem(token: &str) -> String {
    Stemmer::create(Algorithm::English).stem(token).into_owned()
}
