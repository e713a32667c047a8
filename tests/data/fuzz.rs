//! Seeded mutations of valid files: each gives consistent data or an error, never a panic.

use rand::RngExt;
use rand::seq::IndexedRandom;
use recgraph::data::{DataOptions, Dataset, Pairs, Rng, SplitOptions, Stage, read_id_list, read_new_items, rng};

use crate::support::*;

const FOLDERS: [&[(&str, &str)]; 6] = [
    &[
        (
            "orders_1.csv",
            "order_id,user,item,event,qty,status,time\n1,a,x,buy,2,paid,1\n1,a,y,buy,1,,1\n2,b,x,view,0,,2\n",
        ),
        ("orders_2.csv", "user,order_id,item,event,qty,status,time\na,3,x,return,1,paid,3\nb,4,y,buy,1,refunded,4\n"),
        ("products.csv", "handle,sku,title,tags,price\nh,x,Red mug,\"a > b, c\",$5\nh,y,,,7\ng,z,Mug,\"['c']\",9\n"),
    ],
    &[(
        "events.jsonl",
        "{\"user\":1,\"items\":[{\"sku\":\"x\"},{\"sku\":\"y\"}]}\n{\"user\":2,\"items\":[{\"sku\":\"x\"}]}\n",
    )],
    &[("train.txt", "0 1 2 3\n1 2\n2 0 3\n"), ("test.txt", "0 0\n1 3 1\n"), ("kg.txt", "0 0 0\n1 0 2\n3 1 2\n")],
    &[
        ("ratings.dat", "1::2::5::978300760\n1::3::0::978300761\n2::3::4::978300762\n"),
        ("movies.dat", "2::Up::a|b\n3::It::a\n"),
    ],
    &[
        ("ratings.csv", "user;item;rating;date\na;x;4,5;13/01/2024 10:00\na;y;1.234;2024-01-02T10:00:00.5Z\nb;x;;\n"),
        ("items.csv", "item,title,genre\nx, \"Heat, The\",a|b\ny,\"Up\n2\",a\n"),
        ("kg.csv", "head,relation,tail\nx,sequel,y\nz,by,y\n"),
    ],
    &[
        ("a.inter", "user_id:token\titem_id:token\n1\t1\n1\t2\n"),
        ("a.kg", "head_id:token\trelation_id:token\ttail_id:token\nm.a\tr\tm.b\n"),
        ("a.link", "item_id:token\tentity_id:token\n1\tm.a\n"),
        ("a.item", "item_id:token\ttitle:token_seq\tclass:token_seq\n1\tUp\ta b\n"),
    ],
];
const PIECES: &str =
    "\"~ \"~,~;~\t~ ~\n~\r~|~::~#~# ~\0~\u{feff}~é~-~.~0~NaN~1e999~4000000000~user~item~id~title~relation~Z";
const FLAGS: &str = "||||--layout lists|--layout pairs|--min-rating 4|--min-count 2|--header true|--header false|\
    --kg-ids separate|--item-column 3|--user-column 2|--title-column 1|--attributes 1,2|--decimal comma|--time-column 1";

fn mutate(text: &str, rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, pieces) = (text.as_bytes().to_vec(), Vec::from_iter(PIECES.split('~')));
    for _ in 0..rng.random_range(1..5) {
        let start = rng.random_range(0..=bytes.len());
        let end = (start + rng.random_range(0..8)).min(bytes.len());
        let (span, new) = match rng.random_range(0..12) {
            0 => (start..bytes.len(), Vec::new()),
            1 => (0..start, Vec::new()),
            2 => (start..end, vec![rng.random()]),
            3 => (start..end, Vec::new()),
            4 => (start..start, bytes[..start].to_vec()),
            5..8 => (start..end, pieces.choose(rng).unwrap().as_bytes().to_vec()),
            _ => (start..start, pieces.choose(rng).unwrap().as_bytes().to_vec()),
        };
        bytes.splice(span, new);
    }
    bytes
}

/// Every index that could reach a shader is in range.
fn check(data: &Dataset) {
    let (items, graph) = (data.items.len(), &data.knowledge);
    for pairs in
        [Some(&data.train), Some(&data.disliked), data.validation.as_ref(), data.test.as_ref()].into_iter().flatten()
    {
        assert_eq!(pairs.users(), data.users.len());
        assert!(Pairs::from_parts(pairs.offsets().into(), pairs.items().into(), items).is_some());
    }
    assert!(data.titles.is_empty() || data.titles.len() == items);
    assert!(graph.triples.is_sorted_by(|a, b| a < b));
    for triple in &graph.triples {
        assert!((triple.head.max(triple.tail) as usize) < items + graph.entities.len());
        assert!((triple.relation as usize) < graph.relations.len());
    }
    let split = data.split(&SplitOptions::default());
    let _ = (split.map(|split| data.log(&split, Stage::Train)), data.fingerprint());
}

#[test]
fn mutated_files_never_panic() {
    let (rng, flags) = (&mut rng(1, &[]), Vec::from_iter(FLAGS.split('|')));
    for files in FOLDERS {
        let folder = Folder::new(files);
        let clean = folder.load("", "").unwrap();
        let mut accepted = 0;
        for _ in 0..400 {
            let (name, text) = files.choose(rng).unwrap();
            let path = folder.write(name, mutate(text, rng));
            accepted += usize::from(folder.load("", flags.choose(rng).unwrap()).inspect(check).is_ok());
            let _ = (read_id_list(&path), read_new_items(&path, &clean.recipe, &clean.items, &clean.knowledge));
            let (first, options) = (folder.path(files[0].0), DataOptions::default());
            for (more, items) in [(&path, None), (&first, Some(path.clone().into()))] {
                let _ = clean.extended(more.into(), items, &options).inspect(|(data, _)| check(data));
            }
            folder.write(name, text);
        }
        assert!(accepted > 10, "only {accepted} mutations got past the first checks");
    }
}
