//! Item tables: their items, values and attributes.

use recgraph::data::{Attributes, Dataset, read_new_items};

use crate::support::*;

const ITEMS: &str = "sku,title,author,styles,category,price
a,Blue Moon,\"Lee, Ann\",\"folk, jazz\",Music > Vinyl,$4.50
b,The Moon,\"Lee, Bo\",\"jazz, rock\",Music > Tapes,$10
b,,,soul,,
c,The Sun,\"Ray, Cy\",\"rock, folk\",\"Food, Drink > Tea\",\"$1,200.00\"
d,Unsold,,\"['pop', 'jazz']\",,20
";

fn shop() -> Folder {
    Folder::new(&[("orders.csv", "user,sku,rating\nu,a,5\nu,b,5\nv,c,5\nv,d,0\nv,a,5\nw,a,5\n"), ("items.csv", ITEMS)])
}

fn load_shop(flags: &str) -> Dataset {
    shop().load("", flags).unwrap()
}

#[test]
fn lists_paths_prices_and_words_become_facts() {
    let data = load_shop("");
    assert_eq!(
        facts(&data, "b"),
        "author=Lee, Bo, category=Music, category=Music > Tapes, price=10 to 20, styles=jazz, styles=rock, styles=soul, word=moon"
    );
    assert!(facts(&data, "c").contains("category=Food, Drink > Tea, price=1200 or more, styles=folk"));
    let plain = load_shop("--whole-values --no-price-bands --no-title-words");
    assert_eq!(facts(&plain, "a"), "author=Lee, Ann, category=Music > Vinyl, styles=folk, jazz");
}

#[test]
fn items_that_nobody_bought_are_kept() {
    let data = load_shop("");
    assert_eq!((&*data.titles[3], &*named(&data, &data.disliked)), ("Unsold", "v:d"));
    let folder = shop();
    folder.write("items.csv", format!("{ITEMS}Total,,,,,1234.50\nExported today\n"));
    assert_eq!(folder.load("", "").unwrap().items, data.items);
    assert_eq!(load_shop("--no-unbought").items.len(), 3);
}

#[test]
fn attributes_filter_items_even_without_a_graph() {
    let data = load_shop("--no-kg");
    assert!(data.knowledge.triples.is_empty());
    assert_eq!(Vec::from_iter(data.attributes.names()), ["author", "category", "price", "styles"]);
    for (condition, items) in [
        ("styles=Jazz", "a b d"),
        ("Styles = soul|pop", "b d"),
        ("styles!=jazz|soul", "c"),
        ("author!=Lee, Ann", "b c d"),
        ("category=Music", "a b"),
        ("category=Vinyl", "a"),
        ("category=Music > Tapes", "b"),
        ("price<20", "a b"),
        ("price<=20", "a b d"),
        ("price>20", "c"),
        ("price>=10", "b c d"),
        ("price=4.50", "a"),
        ("styles=opera", ""),
    ] {
        assert_eq!(matching(&data, condition), items, "{condition}");
    }
    refused(data.attributes.matching("colour=red", 4), &["\"author\", \"category\""]);
    refused(data.attributes.matching("styles<3", 4), &["compares numbers"]);
    refused(data.attributes.matching("price<low", 4), &["needs a number"]);
    refused(data.attributes.matching("jazz", 4), &["must be written"]);
    let stored = serde_json::to_string(&data.attributes).unwrap();
    assert_eq!(serde_json::from_str::<Attributes>(&stored).unwrap(), data.attributes);
}

#[test]
fn relations_of_triples_filter_items_too() {
    let files = [("orders.csv", "user,item\nu,a\nu,b\n"), ("kg.csv", "a,genre,crime\nb,genre,kids\nb,sequel,a\n")];
    let data = Folder::new(&files).load("", "").unwrap();
    assert_eq!([matching(&data, "genre=crime"), matching(&data, "sequel=a")], ["a", "b"]);
}

#[test]
fn prices_may_have_a_decimal_comma() {
    let files = [("orders.csv", "user,item\nu,a\n"), ("items.csv", "item;price\na;9,99 €\nb;1.299\n")];
    assert_eq!(matching(&Folder::new(&files).load("", "").unwrap(), "price<10"), "a");
}

#[test]
fn new_items_get_the_same_bands_and_words() {
    let folder = shop();
    let data = folder.load("", "").unwrap();
    let path = folder.write("new.csv", "sku,title,styles,price\ne,Half Moon,\"pop, soul\",$12\n");
    let new = read_new_items(&path, &data.recipe, &data.items, &data.knowledge).unwrap();
    let nodes: Vec<String> = new.facts[0].iter().map(|fact| node(&data, fact.node)).collect();
    assert_eq!(nodes, ["[price=10 to 20]", "[styles=pop]", "[styles=soul]", "[word=moon]"]);
}
