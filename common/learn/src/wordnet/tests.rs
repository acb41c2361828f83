use super::*;

const SYNSETS: &str = "  1 The licence comes first.
1 03 n 01 organism 0 000 | a living thing
2 03 n 01 animal 0 001 @ 1 n 0000 | an organism that moves
3 03 n 01 person 0 001 @ 1 n 0000 | a human being
4 05 n 01 mammal 0 001 @ 2 n 0000 | a furry animal
5 05 n 01 feline 0 001 @ 4 n 0000 | a cat of any size
6 05 n 02 tiger 0 Panthera_tigris 0 002 #m 99 n 0000 @ 5 n 0000 | a striped cat
7 18 n 01 tiger 0 001 @ 3 n 0000 | someone fierce
8 05 n 01 bird 0 001 @ 2 n 0000 | a feathered animal
9 05 n 01 crane 0 001 @ 8 n 0000 | a tall wader of marshes
10 06 n 01 machine 0 000 | something that does work
11 06 n 01 crane 0 001 @ 10 n 0000 | lifts loads in a harbor
12 18 n 01 believer 0 001 @ 3 n 0000 | one who has a religion
13 18 n 01 monk 0 001 @ 12 n 0000 | a man in a monastery
14 05 n 01 hominid 0 001 @ 4 n 0000 | an upright primate
15 05 n 01 human 0 001 @ 14 n 0000 | our species
16 18 n 01 black 0 001 @ 3 n 0000 | a person with dark skin
17 05 n 01 goose 0 001 @ 8 n 0000 | a long-necked water bird
18 06 n 01 harbor 0 000 | where ships shelter
19 18 n 02 giant 0 whale 0 001 @ 3 n 0000 | someone huge
20 05 n 01 whale 0 001 @ 4 n 0000 | a huge sea mammal
";

const NOUNS: &str = "animal n 1 1 @ 1 1 2
believer n 1 1 @ 1 1 12
bird n 1 1 @ 1 1 8
black n 1 1 @ 1 1 16
crane n 2 1 @ 2 0 9 11
feline n 1 1 @ 1 0 5
goose n 1 1 @ 1 1 17
harbor n 1 0 1 1 18
human n 1 1 @ 1 1 15
machine n 1 0 1 1 10
mammal n 1 1 @ 1 1 4
monk n 1 1 @ 1 1 13
organism n 1 0 1 1 1
person n 1 1 @ 1 1 3
tiger n 2 2 @ #m 2 2 7 6
whale n 2 1 @ 2 1 19 20
";

fn broader(word: &str, companions: &[&str]) -> String {
    let wordnet = WordNet::parse([NOUNS, SYNSETS, "geese goose\n", "black a 2 0 2 2 50 51\n"]).unwrap();
    wordnet.broader(word, companions).join(" > ")
}

#[test]
fn a_thing_gains_its_everyday_classes() {
    assert_eq!(broader("Tigers", &[]), "animal > mammal");
    assert_eq!(broader("geese", &[]), "animal > bird");
    assert_eq!(broader("sku-1234", &[]), "");
}

#[test]
fn companions_settle_an_ambiguous_word() {
    assert_eq!(broader("crane", &[]), "");
    assert_eq!(broader("crane", &["birds"]), "animal > bird");
    assert_eq!(broader("crane", &["harbor"]), "machine");
}

#[test]
fn nothing_is_inferred_about_a_person() {
    assert_eq!(broader("monks", &[]), "person");
    assert_eq!(broader("human", &[]), "person");
    for word in ["black", "whale", "person"] {
        assert_eq!(broader(word, &[]), "", "{word}");
    }
}

#[test]
fn another_format_is_named_with_its_line() {
    let error = WordNet::parse([NOUNS, "  1 licence\n<html>\n", "", ""]).err().unwrap();
    assert_eq!(error.to_string(), "data.noun, line 2, is not in WordNet's format");
}
