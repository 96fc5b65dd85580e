use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn hints(flags: &str) -> Hints {
    #[derive(clap::Parser)]
    struct Flags {
        #[command(flatten)]
        hints: Hints,
    }
    <Flags as clap::Parser>::parse_from(["flags"].into_iter().chain(flags.split_whitespace())).hints
}

/// 13 January 2027 at 13:00 and 13:01 UTC.
fn expected() -> Trace {
    Trace::new(vec![(Time(1_799_845_200_000), 0.5), (Time(1_799_845_260_000), 1250.0)]).unwrap()
}

#[track_caller]
fn assert_reads(text: &str, flags: &str) {
    assert_eq!(read(text, &hints(flags)).map(|(trace, _)| trace), Ok(expected()), "{text}");
}

#[test]
fn an_error_in_the_first_row_is_blamed_on_its_own_cell() {
    for (heading, start) in [
        ("time,host,load", "2027-01-13 13:0M,web"),
        ("host,time,load", "web,2027-01-13 13:0M"),
        ("day,hour,load", "2027-01-13,13:0M"),
    ] {
        let rows = ["#DIV/0!", "2", "3"]
            .iter()
            .enumerate()
            .map(|(at, load)| format!("{},{load}\n", start.replace('M', &at.to_string())));
        let fault = read(&format!("{heading}\n{}", String::from_iter(rows)), &hints("")).unwrap_err();
        assert!(fault.starts_with("line 2: \"#DIV/0!\""), "{fault}");
    }
}

#[test]
fn every_spelling_of_a_time_is_the_same_time() {
    for (first, second) in [
        ("2027-01-13T13:00:00Z", "2027-01-13T14:01:00+01:00"),
        ("2027-01-13 13:00:00", "2027-01-13 13:01"),
        ("2027-01-13 13:00:00.000 UTC", "2027-01-13 08:01:00 -0500 EST"),
        ("1799845200", "1799845260.000"),
        ("1799845200000", "1799845260000"),
        ("1799845200000000000", "1.79984526E+12"),
        ("46400.541666667", "46400.542361111"),
        ("1/13/2027 1:00 PM", "01/13/27 1:01:00\u{202f}pm"),
        ("13/01/2027 13:00", "13-01-2027 13:01"),
        ("13.01.2027 13:00", "2027/01/13 13:01"),
        ("\"Jan 13, 2027, 1:00:00 PM\"", "13-Jan-2027 13:01"),
        ("\"Wed, 13 Jan 2027 13:00:00 GMT\"", "Wed Jan 13 2027 14:01:00 GMT+0100 (Central European Time)"),
        ("20270113130000", "20270113T130100Z"),
    ] {
        assert_reads(&format!("time,value\n{first},0.5\n{second},1250\n"), "");
    }
}

#[test]
fn every_layout_gives_the_same_trace() {
    for text in [
        "A,0.5\nB,1250",
        "sep=;\r\nCPU of web\r\n\r\nZeit;Wert;\r\nA;0,5;\r\n;;\r\nB;1.250,00;\r\nSumme;1250,5\r\n",
        "\"Time\"\t\"sum(rate(cpu{a=\"\"b,c\"\"}[2m]))\"\rB\t1 250\rA\t0.50\r",
        "46400,541666667;0,5\n46400,542361111;1250,0",
        "Series,Time,Value,Limit\nweb,A,500m,4\nweb,B,1.25 K,4\n",
        ",time,cpu\n0,A,50%\n1,2027-01-13T13:00:30Z,null\n2,B,\"1,250.0\"\n3,B,1250 cores\n",
        "# exported\ntime, cpu\nA, \"0.5\"\ntime, cpu\nB, 1.25e3\n",
        "Date,Time,Load\n2027-01-13,13:00:00,.5\n2027-01-13,13:01:00,+1250\n",
        "2027-01-13 13:00:00   0.5\n2027-01-13 13:01:00  1250\n",
        "_start,_stop,_time,_value\nA,B,A,0.5\nA,B,B,1250\n",
        "#group,false,false,true,true,false,false\n#default,_result,,,,,\n,result,table,_start,_stop,_time,_value\n,,0,A,B,A,0.5\n,,0,A,B,B,1250\n",
        "from,to,at,cpu\nA,B,A,0.5\nA,B,B,1250\n",
        "start,stop,at,cpu\n1799845200,1799845260,1799845200,0.5\n1799845200,1799845260,1799845260,1250\n",
        "day,@timestamp,cpu\n2027-01-13,1799845200,0.5\n2027-01-13,1799845260,1250\n",
        "{job=\"web\"} =>\n0.5 @[1799845200]\n1250 @[1799845260]\n",
    ] {
        assert_reads(&text.replace('A', "2027-01-13T13:00:00Z").replace('B', "2027-01-13T13:01:00Z"), "");
    }
}

#[test]
fn what_is_ambiguous_names_its_line_and_the_flag_that_settles_it() {
    for (text, fault, flags) in [
        (
            "t,a,b\nA,9,0.5\nB,9,1250",
            "line 1: the load could be column 2 (\"a\"), column 3 (\"b\"); choose one with --column",
            "--column b",
        ),
        ("t,a,b\nA,0.5,\nB,1000,250", "or add them up with --combine sum", "--combine sum"),
        (
            "A,0.5\n\nB,1200\nB,1300",
            "line 4: \"2027-01-13T13:01:00Z\" is also on line 3, with another value",
            "--combine mean",
        ),
        ("A;500m\nB;1,250", "line 2: \"1,250\" could be thousands or a fraction; pass --decimal", "--decimal point"),
        ("A;500m\nB;1.250", "line 2: \"1.250\" could be thousands or a fraction", "--decimal comma"),
        (
            "2027-01-13 07:00 CST,0.5\nB,1250",
            "line 1: \"2027-01-13 07:00 CST\" names its zone by an abbreviation",
            "--time-zone America/Chicago",
        ),
    ] {
        let text = text.replace('A', "2027-01-13T13:00:00Z").replace('B', "2027-01-13T13:01:00Z");
        let said = read(&text, &hints("")).unwrap_err();
        assert!(said.contains(fault), "{said}");
        assert_reads(&text, flags);
    }
    let text = "01/02/2027 10:00,1\n01/02/2027 11:00,2";
    assert!(
        read(text, &hints(""))
            .unwrap_err()
            .contains("line 1: \"01/02/2027 10:00\" could have the day or the month first")
    );
    let start =
        |flags| read(text, &hints(flags)).unwrap().0.demand(Default::default()).unwrap().start.timestamp().to_string();
    assert_eq!([start("--dates dmy"), start("--dates mdy")], ["2027-02-01T10:00:00Z", "2027-01-02T10:00:00Z"]);
}

#[test]
fn a_flag_picks_the_column_of_times_and_a_note_says_when_there_was_a_choice() {
    let text =
        "from;to;cpu\n2027-01-13T12:59:00Z;2027-01-13T13:00:00Z;0.5\n2027-01-13T13:00:00Z;2027-01-13T13:01:00Z;1250";
    assert_reads(text, "--time-column TO");
    assert_reads(text, "--time-column 2");
    let notes = read(text, &hints("")).unwrap().1;
    assert_eq!(notes, ["the times are taken from column 1 (\"from\"); --time-column names another"]);
    for wanted in ["when", "0", "9"] {
        let said = read(text, &hints(&format!("--time-column {wanted}"))).unwrap_err();
        assert!(said.contains("is not a column of times"), "{said}");
    }
}

#[test]
fn the_hour_that_comes_twice_is_two_hours() {
    let text = "2027-10-31 02:00,1\n2027-10-31 02:30,2\n2027-10-31 02:00,3\n2027-10-31 02:30,4\n2027-10-31 03:00,5";
    let values = read(text, &hints("--time-zone Europe/Berlin")).unwrap().0.demand(Default::default()).unwrap().values;
    assert_eq!(values.into_iter().step_by(360).collect::<Vec<_>>(), [1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn what_is_wrong_names_its_line() {
    for (text, fault) in [
        ("", "it has no rows with a time and a number"),
        ("time,value\nA,1 s\nB,2 s", "line 2: \"1 s\" is not a number"),
        ("time,value\nA,1", "fewer than two samples"),
        ("time,value\nA,1\nB,-2", "line 3: \"-2\" is negative"),
        ("time,value\nA,1\nB,2\n2027-01-13T13:02:00Z,Inf", "line 4: \"Inf\" is not a number"),
        ("time,value\nA,lots\nB,2\n2027-01-13T13:02:00Z,3", "line 2: \"lots\" is not a number"),
        ("time,value\nA,1\nnoon,2\nB,3", "line 3: \"noon\" is not a time"),
        ("time,value\nA,1\nB,2\n2027-01-13T1", "line 4: \"2027-01-13T1\" is not a time"),
        ("time,value\nA,1\n2027-02-30 10:00,2\nB,3", "line 3: \"2027-02-30 10:00\" is not a date and time that exists"),
        ("time,value\nA,1\nB,1\n2072-01-13T13:02:00Z,1", "line 4: \"2072-01-13T13:02:00Z\" is over 400 days"),
        ("time,value\nA,1,5\nB,2,5", "line 2 has more cells than the heading on line 1"),
        ("A;1,5\nB;2.5", "line 2: \"2.5\" does not go with the decimal comma"),
    ] {
        let said = read(&text.replace('A', "2027-01-13T13:00:00Z").replace('B', "2027-01-13T13:01:00Z"), &hints(""))
            .unwrap_err();
        assert!(said.contains(fault), "{said}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_is_read_is_a_trace_of_finite_loads(
        text in r#"((2027-01-13|13/1/27|1799845[0-9]{3}|[0-9]{1,20}|[ T]13:0[0-9]|[-+][0-9]{1,4}|e[0-9]{1,12}|[,;.\t"\n\r#é%]| |\n){1,6}\n){0,6}"#,
    ) {
        if let Ok((trace, _)) = read(&text, &Hints::default()) {
            let head = format!("{trace:?}");
            prop_assert!(!head.contains("inf") && !head.contains("NaN") && !head.contains(", -"), "{head}");
        }
    }
}
