//! Folders as their users have them.

use crate::support::*;

#[test]
fn a_supplied_split_is_kept_without_its_overlap() {
    let folder =
        Folder::new(&[("train.txt", "0 1 2\n1 2\n2\n"), ("valid.txt", "0 3\n"), ("test.txt", "0 2 3 4\n1\n2 1")]);
    let data = folder.load("", "").unwrap();
    assert_eq!(named(&data, data.validation.as_ref().unwrap()), "0:3");
    assert_eq!(named(&data, data.test.as_ref().unwrap()), "0:4 2:1");
    noted(&data.notes, "also in train or validation: 2");
    let counts = serde_json::to_string(&data.counts()).unwrap();
    assert_eq!(counts, r#"{"users":3,"items":4,"train":3,"validation":1,"test":2,"triples":0}"#);
}

#[test]
fn the_training_file_settles_the_layout_of_the_test_file() {
    let test = |train, test| {
        let data = Folder::new(&[("train.txt", train), ("test.txt", test)]).load("", "")?;
        Ok(named(&data, data.test.as_ref().unwrap()))
    };
    assert_eq!(test("0 5 1\n0 6 1\n", "0 7 1\n1 8 1\n").unwrap(), "0:7 1:8");
    assert_eq!(test("0 5 6\n1 6\n", "0 7 1\n1 8 1\n").unwrap(), "0:1 0:7 1:1 1:8");
    refused(test("0 5 1\n0 6 1\n", "0 7 1\n1 8\n"), &["test.txt, line 2"]);
}

#[test]
fn recbole_files_are_tied_by_their_links() {
    let folder = Folder::new(&[
        ("a.train.inter", "user_id:token\titem_id:token\n1\t1\n1\t2\n"),
        ("a.test.inter", "user_id:token\titem_id:token\n2\t1\n"),
        ("a.kg", "head_id:token\trelation_id:token\ttail_id:token\nm.a\tsequel\tm.b\nm.x\tacts\tm.a\nm.b\trank\t1\n"),
        ("a.link", "item_id:token\tentity_id:token\n1\tm.a\n2\tm.b\n"),
        ("a.item", "item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tThe Heat\tCrime Drama\n2\tUp\tDrama\n"),
    ]);
    let data = folder.load("", "").unwrap();
    assert_eq!(triples(&data), "1 sequel 2, 2 rank [1], [m.x] acts 1");
    assert_eq!((data.titles, data.test.unwrap().len()), (vec!["The Heat".into(), "Up".into()], 1));
    assert_eq!(folder.load("", "--items @a.item").unwrap().counts().triples, 6);
    assert_eq!(folder.load("", "--no-kg").unwrap().counts().triples, 0);
    std::fs::remove_file(folder.path("a.kg")).unwrap();
    assert_eq!(
        triples(&folder.load("", "").unwrap()),
        "1 class [class=Crime], 1 class [class=Drama], 2 class [class=Drama]"
    );
}

#[test]
fn a_folder_of_tables_is_read_by_their_names() {
    let ratings = "userId,movieId\n1,1\n";
    let folder =
        Folder::new(&[("Ratings.csv", ratings), ("tags.csv", ratings), ("movies.csv", "movieId,title\n1,Up\n")]);
    let data = folder.load("", "").unwrap();
    assert_eq!(data.titles, ["Up"]);
    assert!(data.files[2].to_string().ends_with("tags.csv: not read"));
    let folder = Folder::new(&[("sales.csv", ratings), ("stock.csv", "id,name\n1,Up\n"), ("README.txt", "Hello")]);
    refused(folder.load("", ""), &["sales.csv", "stock.csv", "pass the file"]);
    assert_eq!(folder.load("", "--items @stock.csv").unwrap().titles, ["Up"]);
}

#[test]
fn a_folder_without_one_training_file_is_refused() {
    refused(Folder::new(&[]).load("", ""), &["train.txt", "no tables"]);
    refused(Folder::new(&[("test.txt", "0 1\n"), ("user_list.txt", "0 1\n")]).load("", ""), &["train.txt", "test.txt"]);
    refused(
        Folder::new(&[("train.txt", "0 1\n"), ("train.csv", "0,1\n")]).load("", ""),
        &["\"train.csv\", \"train.txt\""],
    );
}
