//! Writes the bundled example, a made-up bookshop: `cargo run --example generate_example`.
//!
//! Each reader follows three authors and mostly buys their books. Sales are long-tailed, so most books have too
//! few buyers to be placed by purchases alone, while their author and series say who would want them.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use recgraph::data::{Rng, rng};

const READERS: usize = 600;
const AUTHORS: usize = 60;
const BOOKS_PER_AUTHOR: usize = 8;

const FIRST_NAMES: &str = "Ada Bram Cleo Dario Edda Femi Greta Hugo Imke Jonas Kaia Lev Mira Nuno Oda Pavel Quinn Rosa \
    Sami Tove Ugo Vera Wim Xenia Yara Zeno Anouk Basil Carys Dov";
const LAST_NAMES: &str = "Ashgrove Brindlow Corvane Dunmarsh Elderby Fenwhistle Galloran Hartwick Inglemoor Jessamy \
    Kestrow Larkhollow Marrowby Nettlefold Orrowin Pellerby Quillfeather Rookhaven Sallowmere Thornquist";
const ADJECTIVES: &str = "Amber Broken Crooked Distant Eleventh Forgotten Gilded Hollow Iron Last Midnight Northern \
    Painted Quiet Restless Silver Tangled Unwritten Velvet Winter";
/// Each genre, with the nouns of its titles.
const GENRES: [(&str, &str); 8] = [
    ("Mystery", "Alibi Witness Inquest Cipher Verdict Suspect"),
    ("Fantasy", "Wyvern Crown Spell Oracle Grimoire Citadel"),
    ("Science fiction", "Orbit Android Nebula Signal Airlock Comet"),
    ("Romance", "Promise Waltz Letter Suitor Bouquet Vow"),
    ("History", "Dynasty Treaty Siege Republic Armada Charter"),
    ("Cooking", "Pantry Skillet Loaf Feast Ladle Orchard"),
    ("Travel", "Compass Ferry Caravan Atlas Harbour Trail"),
    ("Horror", "Cellar Wraith Crypt Howl Effigy Seance"),
];

struct Book {
    title: String,
    author: usize,
    series: String,
    /// How often it sells, relative to others.
    appeal: f64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let bundled = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/example");
    let folder = std::env::args_os().nth(1).map_or(bundled, PathBuf::from);
    let rng = &mut rng(1, &[]);
    let people = combinations(FIRST_NAMES, LAST_NAMES, rng);
    let books = catalogue(rng);
    let id = |book: usize| format!("B{:03}", book + 1);

    let mut purchases = csv::Writer::from_path(folder.join("purchases.csv"))?;
    purchases.write_record(["user", "item"])?;
    let mut sold = BTreeSet::new();
    let first_names: Vec<&str> = FIRST_NAMES.split(' ').collect();
    for reader in 0..READERS {
        let (name, number) = (first_names[reader % first_names.len()].to_lowercase(), reader / first_names.len());
        let user = if number == 0 { name } else { format!("{name}{}", number + 1) };
        for book in basket(&books, rng)? {
            purchases.write_record([&user, &id(book)])?;
            sold.insert(book);
        }
    }
    purchases.flush()?;

    let mut table = csv::Writer::from_path(folder.join("books.csv"))?;
    table.write_record(["item", "title", "author", "genre", "series"])?;
    for book in sold {
        let Book { title, author, series, .. } = &books[book];
        table.write_record([&id(book), title, &people[*author], GENRES[author % GENRES.len()].0, series])?;
    }
    Ok(table.flush()?)
}

/// Every word of `first` before every word of `second`, shuffled.
fn combinations(first: &str, second: &str, rng: &mut Rng) -> Vec<String> {
    let mut all: Vec<_> = first.split(' ').flat_map(|a| second.split(' ').map(move |b| format!("{a} {b}"))).collect();
    all.shuffle(rng);
    all
}

/// Each author writes in one genre: two series of three, and books that stand alone.
fn catalogue(rng: &mut Rng) -> Vec<Book> {
    let mut titles = GENRES.map(|(_, nouns)| combinations(ADJECTIVES, nouns, rng));
    let mut books: Vec<Book> = Vec::new();
    for author in 0..AUTHORS {
        let titles = &mut titles[author % GENRES.len()];
        let own = titles.split_off(titles.len() - BOOKS_PER_AUTHOR);
        let mut ranks: Vec<usize> = (1..=BOOKS_PER_AUTHOR).collect();
        ranks.shuffle(rng);
        for (at, (title, rank)) in own.iter().zip(ranks).enumerate() {
            let series = if at < 6 { format!("{} series", own[at / 3 * 3]) } else { String::new() };
            books.push(Book { title: format!("The {title}"), author, series, appeal: 1.0 / rank as f64 });
        }
    }
    books.shuffle(rng);
    books
}

/// One reader's books: mostly by their authors, and otherwise whatever sells.
fn basket(books: &[Book], rng: &mut Rng) -> Result<BTreeSet<usize>, Box<dyn Error>> {
    let favourites = [(); 3].map(|()| rng.random_range(0..AUTHORS));
    let size = 5 + rng.random_range(0..7) + rng.random_range(0..7);
    let all: Vec<usize> = (0..books.len()).collect();
    let mut basket = BTreeSet::new();
    while basket.len() < size {
        let is_loyal = rng.random_bool(0.6);
        let weight = |&book: &usize| match &books[book] {
            Book { appeal, .. } if !is_loyal => *appeal,
            Book { author, appeal, .. } if favourites.contains(author) => appeal.sqrt(),
            _ => 0.0,
        };
        basket.insert(*all.choose_weighted(rng, weight)?);
    }
    Ok(basket)
}
